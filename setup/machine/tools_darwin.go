package machine

const (
	homes = "/Users"
	// bootFile is not needed: the socket directory outlives a restart.
	bootFile = ""
)

func addGroup(group string) []string { return []string{"dseditgroup", "-o", "create", group} }

func addAccount(name, home string) []string {
	return []string{"sysadminctl", "-addUser", name, "-fullName", accountLabel, "-home", home}
}

func join(name, group string) []string {
	return []string{"dseditgroup", "-o", "edit", "-a", name, "-t", "user", group}
}

func removeFromGroup(name, group string) []string {
	return []string{"dseditgroup", "-o", "edit", "-d", name, "-t", "user", group}
}

func removeAccount(name string) []string { return []string{"dscl", ".", "-delete", "/Users/" + name} }
func removeGroup(group string) []string  { return []string{"dseditgroup", "-o", "delete", group} }
