package lox

import (
	"crypto/tls"
	"crypto/x509"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/locksql/locksql/analyzer/catalog"
	"github.com/locksql/locksql/integration/drive"
	"github.com/locksql/locksql/internal/testkit"
	"github.com/locksql/locksql/proxy/rpc"
)

var soak = flag.Duration("team.soak", 0, "hold 200 clients under 20 tokens for this long")

// readers make a client of each protocol, which keeps its own connection and returns the answer to a read.
func (s team) readers(t *testing.T, m member, authority string) []func() func() (string, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(testkit.Must(os.ReadFile(authority)))
	m.Env = append(m.Env, "LOCKSQL_CA_FILE="+authority)
	for name, value := range map[string]string{"LOCKSQL_URL": s.url, "LOCKSQL_TOKEN": m.token, "LOCKSQL_CA_FILE": authority} {
		t.Setenv(name, value)
	}
	dsn := m.dsn()
	return []func() func() (string, error){
		func() func() (string, error) {
			driver := testkit.Get(pgconn.Connect(t.Context(), dsn))(t)
			return func() (string, error) {
				result := driver.ExecParams(t.Context(), read, nil, nil, nil, nil).Read()
				return fmt.Sprintf("%s", result.Rows), result.Err
			}
		},
		func() func() (string, error) {
			cli := testkit.Must(rpc.EnvironmentGateway("")).Client()
			return func() (text string, err error) {
				err = rpc.Call(t.Context(), cli, "", rpc.MethodQuery, rpc.PlanParams{SQL: read}, func(answer rpc.Answer) error {
					text = string(answer.Object)
					return nil
				})
				return text, err
			}
		},
		func() func() (string, error) {
			web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
			return func() (string, error) {
				request := testkit.Must(http.NewRequest(http.MethodPost, s.url+"/mcp", strings.NewReader(toolCall("query", read))))
				request.Header.Set("Authorization", "Bearer "+m.token)
				response, err := web.Do(request)
				if err != nil {
					return "", err
				}
				defer response.Body.Close()
				text, err := io.ReadAll(response.Body)
				return string(text), err
			}
		},
	}
}

// Each client reads about once a second, but those of the first token twenty times as often.
func TestATeamHoldsWithFlatMemoryAndFairLatency(t *testing.T) {
	if *soak == 0 {
		t.Skip("it runs with -team.soak 5m")
	}
	const tokens, clientsEach, samples = 20, 10, 10
	shop := newShop(t, catalog.Postgres)
	authority := newCertificate(t, shop.Home, "127.0.0.1")
	s := shop.listen("--tls-cert", authority, "--tls-key", shop.Home+"/lox.key")
	var clients sync.WaitGroup
	var mu sync.Mutex
	latencies, start := make([][]time.Duration, tokens), make(chan struct{})
	var end time.Time
	for token := range tokens {
		readers, pause := s.readers(t, s.member(fmt.Sprint("agent-", token)), authority), time.Second
		if token == 0 {
			pause /= 20
		}
		for i := range clientsEach {
			ask := readers[i%len(readers)]()
			clients.Go(func() {
				for <-start; time.Now().Before(end); {
					time.Sleep(rand.N(2 * pause))
					asked := time.Now()
					if answer, err := ask(); err != nil || !strings.Contains(answer, "<redacted>") {
						t.Errorf("token %d got %s, %v", token, answer, err)
						return
					}
					mu.Lock()
					latencies[token] = append(latencies[token], time.Since(asked))
					mu.Unlock()
				}
			})
		}
	}
	end = time.Now().Add(*soak)
	close(start)
	held := map[string][]float64{}
	for range samples {
		time.Sleep(*soak / samples)
		for name, pid := range map[string]int{"lox": s.gateway.Command.Process.Pid, "console": childOf(s.gateway)} {
			held[name] = append(held[name], drive.UsageOf(t, pid).Resident)
		}
	}
	clients.Wait()
	for name, sizes := range held {
		t.Logf("%s: %.1f MiB", name, sizes)
		if slices.Max(sizes[samples/2:]) > 1.15*slices.Max(sizes[:samples/2]) {
			t.Errorf("%s grows", name)
		}
	}
	var medians, tails []time.Duration
	for _, took := range latencies {
		slices.Sort(took)
		medians, tails = append(medians, took[len(took)/2]), append(tails, took[len(took)*99/100])
	}
	t.Logf("%d reads, %d of them by the busy token; by token, the median is %s to %s and the 99th percentile %s to %s",
		len(slices.Concat(latencies...)), len(latencies[0]),
		slices.Min(medians), slices.Max(medians), slices.Min(tails), slices.Max(tails))
	if slices.Max(medians) > 2*slices.Min(medians) {
		t.Errorf("the medians are unfair: %s", medians)
	}
}
