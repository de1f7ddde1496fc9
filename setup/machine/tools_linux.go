package machine

const (
	homes = "/home"
	// bootFile makes the socket directory again at each boot, since /run is emptied.
	bootFile = "/etc/tmpfiles.d/locksql.conf"
)

func addGroup(group string) []string { return []string{"groupadd", "--system", group} }

// addAccount makes an ordinary account, because login screens hide system ones.
func addAccount(name, home string) []string {
	return []string{
		"useradd", "--user-group", "--no-create-home", "--home-dir",
		home, "--shell", "/bin/sh", "--comment", accountLabel, name,
	}
}

func join(name, group string) []string { return []string{"gpasswd", "--add", name, group} }
func removeFromGroup(name, group string) []string {
	return []string{"gpasswd", "--delete", name, group}
}
func removeAccount(name string) []string { return []string{"userdel", name} }
func removeGroup(group string) []string  { return []string{"groupdel", group} }
