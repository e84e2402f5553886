//go:build full

package cluster_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/skein/skein/test/internal/site"
)

// container is one replica of a service in docker-compose.yml, as a plain process on loopback.
type container struct {
	service, port    string
	run, healthcheck []string
	env              []string
	// metrics is where a runner serves them.
	metrics string
}

func (c *container) address() string { return "127.0.0.1:" + c.port }

func (c *container) command(args []string) *exec.Cmd {
	command := exec.Command(args[0], args[1:]...)
	command.Env = c.env
	return command
}

// machine stands in for Docker.
type machine struct {
	// env is what docker-compose is run with.
	env []string
	// home backs the volume of that name, and the other volumes go beside it.
	home string
	// databaseURL is a server that stands in for the postgres image.
	databaseURL string
	// replicas is `--scale`.
	replicas map[string]int
}

// layOut takes every command and variable from docker-compose.yml, and changes only host names, ports and mount points.
func (m machine) layOut() (containers []*container, err error) {
	services, err := readCompose(m.env)
	if err != nil {
		return nil, err
	}
	binary, err := site.Binary()
	if err != nil {
		return nil, err
	}
	delete(services, "postgres")
	hosts, folders := map[string][]string{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		s := services[name]
		for range cmp.Or(m.replicas[name], *cmp.Or(s.Deploy.Replicas, new(1))) {
			c := &container{service: name, port: freePort()}
			if len(s.Ports) > 0 {
				c.port = s.Ports[0].Published
			}
			containers = append(containers, c)
			for _, alias := range append(s.Networks["default"].Aliases, name) {
				host := alias + ":" + s.innerPort()
				hosts[host] = append(hosts[host], c.address())
			}
		}
		for _, volume := range s.Volumes {
			if folders[volume.Target] = volume.Source; volume.Type == "volume" {
				folders[volume.Target] = filepath.Join(filepath.Dir(m.home), volume.Source)
			}
			if err := os.MkdirAll(folders[volume.Target], 0o755); err != nil {
				return nil, err
			}
		}
	}

	for _, c := range containers {
		s := services[c.service]
		local := func(value string) string {
			for target, folder := range folders {
				if rest, inside := strings.CutPrefix(value, target); inside {
					return folder + rest
				}
			}
			if strings.Contains(value, "@postgres:5432/") {
				return m.databaseURL
			}
			return cmp.Or(strings.Join(hosts[value], ","), map[string]string{
				"0.0.0.0": "127.0.0.1", s.innerPort(): c.port, "127.0.0.1:" + s.innerPort(): c.address(), "skein": binary,
			}[value], value)
		}
		// An image's entry point is the program that its health check runs.
		for _, arg := range s.Healthcheck.Test[1:] {
			c.healthcheck = append(c.healthcheck, local(arg))
		}
		c.run = []string{c.healthcheck[0]}
		for _, arg := range s.Command {
			c.run = append(c.run, local(arg))
		}
		c.env = slices.DeleteFunc(site.Environ(filepath.Dir(m.home)), func(v string) bool { return strings.HasPrefix(v, "SKEIN_") })
		for name, value := range s.Environment {
			if value != nil {
				c.env = append(c.env, name+"="+local(*value))
			}
		}
	}
	return containers, nil
}

func (s service) innerPort() string {
	if port := s.Environment["SKEIN_PORT"]; port != nil {
		return *port
	}
	return s.Command[slices.Index(s.Command, "--port")+1]
}

// lastPort counts below the range that the kernel hands out, so nothing takes a port while its service restarts.
var lastPort = 12000 + rand.IntN(19000)

func freePort() string {
	for {
		lastPort++
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", lastPort)); err == nil {
			_ = listener.Close()
			return strconv.Itoa(lastPort)
		}
	}
}
