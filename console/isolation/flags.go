package isolation

import "github.com/spf13/pflag"

// Flags adds the flags that fill a Request.
func Flags(flags *pflag.FlagSet) *Request {
	request := &Request{}
	flags.BoolVar(&request.SameUser, "same-user", false,
		"run in the agent's own account: guards against its mistakes, not against a hostile agent; never for production")
	flags.StringVar(&request.AllowedUIDs, "allowed-uids", "",
		"let these `UID,...` connect too, such as an agent's in a container")
	return request
}
