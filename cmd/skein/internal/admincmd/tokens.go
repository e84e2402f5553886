package admincmd

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/cmd/skein/internal/stack"
	"github.com/skein/skein/pkg/plaintext"
	accessv1 "github.com/skein/skein/proto/skein/access/v1"
	configv1 "github.com/skein/skein/proto/skein/config/v1"
)

func tokensCommand(app *cli.App) *cobra.Command {
	list := listTokensCommand(app)
	tokens := &cobra.Command{
		Use: "tokens", Short: "Give people tokens for a server, and take them back",
		Args: cobra.NoArgs, RunE: list.RunE,
	}
	tokens.AddCommand(createTokenCommand(app), list, revokeTokenCommand(app))
	return tokens
}

func connectConfig(cmd *cobra.Command, app *cli.App) (configv1.ConfigServiceClient, error) {
	conn, err := app.Connect(cmd.Context(), stack.Config)
	return configv1.NewConfigServiceClient(conn), err
}

func createTokenCommand(app *cli.App) *cobra.Command {
	var role, lifetime string
	cmd := &cobra.Command{
		Use:               "create NAME",
		Short:             "Create a token for a person, and print it this once",
		Example:           "  skein tokens create ana --role member --expires 90d",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			request := &configv1.CreateTokenRequest{Name: args[0], Role: accessv1.ParseRole(role)}
			if request.Role == accessv1.Role_ROLE_UNSPECIFIED {
				return cli.Usagef("give --role viewer, member or admin")
			}
			if lifetime != "" {
				age, ok := cli.ParseAge(lifetime)
				if !ok || age == 0 {
					return cli.Usagef("--expires takes a length of time such as 12h or 90d, not %q", lifetime)
				}
				request.ExpireTime = timestamppb.New(time.Now().Add(age))
			}
			config, err := connectConfig(cmd, app)
			if err != nil {
				return err
			}
			created, err := config.CreateToken(cmd.Context(), request)
			if err != nil {
				return err
			}
			return app.Print(created, func(w io.Writer) {
				token := created.GetToken()
				fmt.Fprintf(os.Stderr, "Created %s for %s, as %s. It cannot be shown again.\n",
					token.GetId(), cli.Line(token.GetName()), plaintext.EnumWord(token.GetRole()))
				fmt.Fprintln(w, created.GetSecret())
			})
		},
	}
	cmd.Flags().StringVar(&role, "role", "", "the person's `role`: viewer, member or admin")
	cmd.Flags().StringVar(&lifetime, "expires", "", "end the token after this `time`, such as 12h or 90d (default: never)")
	roles := cobra.FixedCompletions([]string{"viewer", "member", "admin"}, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("role", roles) // fails only for an undeclared flag
	return cmd
}

func listTokensCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the tokens",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := connectConfig(cmd, app)
			if err != nil {
				return err
			}
			list, err := config.ListTokens(cmd.Context(), &configv1.ListTokensRequest{})
			if err != nil {
				return err
			}
			return app.Print(list, func(w io.Writer) { describeTokens(w, list.GetTokens()) })
		},
	}
}

func describeTokens(w io.Writer, tokens []*configv1.Token) {
	if len(tokens) == 0 {
		fmt.Fprintln(w, "There are no tokens. `skein tokens create NAME --role member` makes one.")
		return
	}
	const layout = "2006-01-02 15:04"
	table := cli.NewTable(w)
	fmt.Fprintln(table, "ID\tNAME\tROLE\tCREATED\tEXPIRES")
	for _, token := range tokens {
		expires := "never"
		if end := token.GetExpireTime(); end != nil {
			if expires = end.AsTime().Local().Format(layout); end.AsTime().Before(time.Now()) {
				expires = "expired " + expires
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", cli.Line(token.GetId()), cli.Line(token.GetName()),
			plaintext.EnumWord(token.GetRole()), token.GetCreateTime().AsTime().Local().Format(layout), expires)
	}
	table.Flush()
}

func revokeTokenCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:               "revoke NAME|ID",
		Short:             "End a token, or all of a person's, at once",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := connectConfig(cmd, app)
			if err != nil {
				return err
			}
			done, err := config.RevokeToken(cmd.Context(), &configv1.RevokeTokenRequest{Token: args[0]})
			if err != nil {
				return err
			}
			return app.Print(done, func(w io.Writer) {
				for _, token := range done.GetRevoked() {
					fmt.Fprintf(w, "Revoked %s of %s.\n", cli.Line(token.GetId()), cli.Line(token.GetName()))
				}
			})
		},
	}
}
