package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/skein/skein/pkg/jsonstream"
)

func TestFilledGapsReadAsIfEncodedAtOnce(t *testing.T) {
	type document struct{ Name, Result, Rows, None any }
	rows := []any{document{Name: "<a>", Rows: []int{1, 2}}, "two"}
	each := func(elements ...Fill) Fill {
		return Array(func(element func(Fill) error) error {
			for _, e := range elements {
				if err := element(e); err != nil {
					return err
				}
			}
			return nil
		})
	}
	const result = `{"z":[1,{}],"a":"x"}`
	var want, got strings.Builder
	if err := PrintJSON(&want, document{"run", json.RawMessage(result), rows, []int{}}); err != nil {
		t.Fatal(err)
	}
	first := WithGaps(document{Name: "<a>", Rows: Gap()}, each(WithGaps(1), WithGaps(2)))
	err := WithGaps(document{"run", Gap(), Gap(), Gap()}, RawJSON(jsonstream.Split(result)), each(first, WithGaps("two")), each())(&got, "")
	if err != nil || got.String()+"\n" != want.String() {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &got, &want)
	}
}
