package admincmd

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"

	"github.com/skein/skein/cmd/skein/internal/cli"
	"github.com/skein/skein/pkg/db"
	"github.com/skein/skein/pkg/files"
	"github.com/skein/skein/pkg/fspath"
)

const storeFile = "skein.db"

func backupCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the store, with trust and tokens, while Skein runs",
		Long: `Write a consistent copy of the SQLite store, with trust, tokens and the choices
about extensions, to a .tar.gz file. Runs and servers go on meanwhile.

To restore it, unpack it into an empty folder, and make that $SKEIN_HOME.`,
		Example: "  skein backup skein-backup.tar.gz\n  mkdir -m 700 restored && tar -xzf skein-backup.tar.gz -C restored",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case app.Server() != "":
				return cli.Usagef("a backup is taken on the server's own machine, without --server")
			case os.Getenv("SKEIN_DATABASE_URL") != "":
				return errors.New("the store is PostgreSQL: back it up with pg_dump, and copy the .json files of $SKEIN_HOME")
			}
			home, err := app.Home()
			if err != nil {
				return err
			}
			names, err := backUp(cmd.Context(), home, args[0])
			if err != nil {
				return fmt.Errorf("back up %s: %w", home, err)
			}
			return app.Print(map[string]any{"file": args[0], "contents": names}, func(w io.Writer) {
				fmt.Fprintf(w, "Wrote %s.\n", cli.Line(args[0]))
			})
		},
	}
}

// backUp builds the archive beside its target, so that a failure leaves an earlier backup as it was.
func backUp(ctx context.Context, home, target string) (names []string, _ error) {
	if !fspath.Exists(filepath.Join(home, storeFile)) {
		return nil, errors.New("it holds no store")
	}
	absolute, err := filepath.Abs(target)
	if err != nil {
		return nil, err
	}
	if filepath.Dir(fspath.Real(absolute)) == fspath.Real(home) {
		return nil, errors.New("write the backup to another folder")
	}
	scratch, err := os.MkdirTemp(filepath.Dir(absolute), ".skein-backup-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	contents := filepath.Join(scratch, "contents")
	if err := os.Mkdir(contents, 0o700); err != nil {
		return nil, err
	}
	if names, err = copyState(ctx, home, contents); err != nil {
		return nil, err
	}
	archive := filepath.Join(scratch, "archive")
	if err := writeArchive(archive, os.DirFS(contents)); err != nil {
		return nil, err
	}
	return names, os.Rename(archive, absolute)
}

func copyState(ctx context.Context, home, to string) (names []string, _ error) {
	store, err := db.Open(ctx, home, "")
	if err != nil {
		return nil, err
	}
	defer store.Close()
	// VACUUM INTO reads in one transaction, which sees the write-ahead log and keeps no writer waiting.
	if _, err := store.ExecContext(ctx, "VACUUM INTO $1", filepath.Join(to, storeFile)); err != nil {
		return nil, err
	}
	names = []string{storeFile}
	err = files.Locked(home, func() error {
		for _, name := range []string{"trust.json", "tokens.json", "extensions.json"} {
			content, err := os.ReadFile(filepath.Join(home, name))
			if err == nil {
				names, err = append(names, name), os.WriteFile(filepath.Join(to, name), content, 0o600)
			}
			if err != nil && !files.Missing(err) {
				return err
			}
		}
		return nil
	})
	return names, errors.Join(err, os.Chmod(filepath.Join(to, storeFile), 0o600))
}

func writeArchive(path string, contents fs.FS) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	compressed := gzip.NewWriter(file)
	archive := tar.NewWriter(compressed)
	return errors.Join(archive.AddFS(contents), archive.Close(), compressed.Close(), file.Sync(), file.Close())
}
