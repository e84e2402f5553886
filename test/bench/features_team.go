package main

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/tidwall/gjson"

	"github.com/skein/skein/pkg/db"
)

// spending writes the totals to the store itself, since they are a month's.
func spending(r *rig, v *server, totals int) ([]operation, error) {
	ctx := context.Background()
	store, err := db.Open(ctx, filepath.Join(r.root, "state"), "")
	if err != nil {
		return nil, err
	}
	defer store.Close()
	err = store.Tx(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < $1)
			INSERT INTO spend SELECT date('now', -(n % 30) || ' days'), 'person' || (n % 23), n, $2, 'workflow' || (n % 7),
				'bench', n, n, 0.01, 0, 0 FROM numbers`, totals, r.project)
		return err
	})
	rest := v.ask(http.MethodGet, "/v1/spend?by=DIMENSION_PERSON&by=DIMENSION_WORKFLOW", "")
	return []operation{fixed("`spend`", request{[]string{"spend"}, rest, "person22"})}, err
}

func tokens(_ *rig, v *server, people int) ([]operation, error) {
	var secret string
	for n := range people {
		made, err := v.fetch(http.MethodPost, "/v1/tokens", encode(object{"name": fmt.Sprint("person", n), "role": "ROLE_MEMBER"}))
		if err != nil {
			return nil, err
		}
		secret = gjson.Get(made, "secret").String()
	}
	last := fmt.Sprint("person", people-1)
	const requests = 500
	eachRequest := func(name, token string) operation {
		op := fixed(name, request{rest: func() (answer string, err error) {
			for i := 0; i < requests && err == nil; i++ {
				answer, err = v.fetch(http.MethodGet, "/v1/runs", "", "Authorization", "Bearer "+token)
			}
			return answer, err
		}})
		op.each = requests
		return op
	}
	return []operation{
		fixed("`tokens list`", request{[]string{"tokens", "list"}, v.ask(http.MethodGet, "/v1/tokens", ""), last}),
		eachRequest("Each request, with the server's token", v.Token),
		eachRequest("With a person's", secret),
	}, nil
}

func triggers(_ *rig, v *server, count int) ([]operation, error) {
	const secret = "a secret that the sender chose"
	j := job{lanes: 1, steps: 1}
	var added string
	for n := range count {
		spec := object{"name": fmt.Sprint("t", n), "workflow": "bench"}
		create := object{"spec": spec}
		if n%2 == 0 {
			spec["schedule"], spec["argsJson"] = object{"cron": "0 3 29 2 *"}, encode(j.args())
		} else {
			spec["webhook"], create["secret"] = object{"rateLimit": 600}, secret
		}
		var err error
		if added, err = v.fetch(http.MethodPost, "/v1/triggers", encode(create)); err != nil {
			return nil, err
		}
	}
	deliveries := 0
	deliver := func() (request, error) {
		deliveries++
		body := encode(object{"lanes": 1, "steps": 1, "delivery": deliveries})
		signature := hmac.New(sha256.New, []byte(secret))
		signature.Write([]byte(body))
		path, signed := gjson.Get(added, "trigger.webhookPath").String(), fmt.Sprintf("sha256=%x", signature.Sum(nil))
		return request{rest: v.ask(http.MethodPost, path, body, "X-Hub-Signature-256", signed), want: "accepted"}, nil
	}
	last := fmt.Sprint("t", count-1)
	fire := func() (string, error) { return v.finish("/v1/triggers/t0/run", object{}) }
	return []operation{
		fixed("`triggers list`", request{[]string{"triggers", "list"}, v.ask(http.MethodGet, "/v1/triggers", ""), last}),
		fixed("`triggers run`, to the end of one agent", request{[]string{"triggers", "run", "t0"}, fire, j.answer()}),
		{name: "Accepting a webhook", prepare: deliver},
	}, nil
}
