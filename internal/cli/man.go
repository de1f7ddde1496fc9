package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Man prints the man page of the program that it is added to.
func Man() *cobra.Command {
	return &cobra.Command{
		Use: "man", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var page strings.Builder
			root := cmd.Root()
			fmt.Fprintf(&page, ".TH %s 1 \"\" \"%s %s\"\n.nh\n.ad l\n.SH NAME\n%[2]s \\- %[4]s\n.SH SYNOPSIS\n"+
				".B %[2]s\nCOMMAND [flags]\n.SH COMMANDS\n",
				strings.ToUpper(root.Name()), root.Name(), root.Version, roff(root.Short))
			describeBelow(&page, root)
			_, err := io.WriteString(cmd.OutOrStdout(), page.String())
			return err
		},
	}
}

func describeBelow(page *strings.Builder, parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if !cmd.IsAvailableCommand() {
			continue
		}
		fmt.Fprintf(page, ".SS %s\n%s.\n", roff(cmd.UseLine()), roff(cmd.Short))
		if cmd.Name() == "completion" {
			continue
		}
		if cmd.Long != "" {
			fmt.Fprintf(page, ".PP\n%s\n", roff(cmd.Long))
		}
		cmd.NonInheritedFlags().VisitAll(func(flag *pflag.Flag) {
			value, usage := pflag.UnquoteUsage(flag)
			if !flag.Hidden {
				fmt.Fprintf(page, ".TP\n\\fB%s\\fR %s\n%s\n",
					roff("--"+flag.Name), roff(value), roff(cmp.Or(usage, flag.Name)))
			}
		})
		if cmd.Example != "" {
			fmt.Fprintf(page, ".PP\n.nf\n%s\n.fi\n", roff(cmd.Example))
		}
		describeBelow(page, cmd)
	}
}

// roff keeps text from being read as requests or escapes.
func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "\n", "\n\\&").Replace(text)
}
