package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A node is one broker process with its ports and its folder.
type node struct {
	id                       int32
	program, folder          string
	client, controller, http port
	// admin sends requests to this node alone.
	admin *kgo.Client

	pid    int
	exited chan struct{}
}

func newNode(id int32, program, folder string, over transport) (*node, error) {
	n := &node{id: id, program: program, folder: folder}
	var err error
	for _, p := range []*port{&n.client, &n.controller, &n.http} {
		if *p, err = reservePort(); err != nil {
			return nil, err
		}
	}
	if err := os.Mkdir(folder, 0o755); err != nil {
		return nil, err
	}
	n.admin, err = kgo.NewClient(kgo.SeedBrokers(n.client.String()), kgo.AlwaysRetryEOF(), kgo.DialTLSConfig(over.admin))
	return n, err
}

func (n *node) path(name string) string { return filepath.Join(n.folder, name) }

// configure writes the one file that starts either broker. All but the last two settings are
// what a node needs to run; those two free a deleted topic's pages before the next run.
func (n *node) configure(voters string, over transport) error {
	properties := fmt.Sprintf(`process.roles=broker,controller
node.id=%d
listeners=%[7]s://%[2]s,CONTROLLER://%[3]s
advertised.listeners=%[7]s://%[2]s
listener.security.protocol.map=%[7]s:%[7]s,CONTROLLER:%[7]s
inter.broker.listener.name=%[7]s
controller.listener.names=CONTROLLER
controller.quorum.voters=%[4]s
log.dirs=%[5]s
http.listener=%[6]s
log.segment.delete.delay.ms=100
log.initial.task.delay.ms=100
`, n.id, n.client, n.controller, voters, n.path("data"), n.http, over.protocol)
	return os.WriteFile(n.path("server.properties"), []byte(properties+over.properties), 0o644)
}

func (n *node) start() error {
	output, err := os.OpenFile(n.path("output.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer output.Close()
	command := exec.Command(n.program, "serve", n.path("server.properties"))
	command.Stdout, command.Stderr = output, output
	// The node ends with the benchmark, however that ends.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	n.pid, n.exited = command.Process.Pid, exited
	go func() {
		command.Wait()
		close(exited)
	}()
	return nil
}

func (n *node) running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return n.exited != nil
	}
}

func (n *node) signal(signal syscall.Signal) error {
	if !n.running() {
		return fmt.Errorf("node %d is not running", n.id)
	}
	return syscall.Kill(-n.pid, signal)
}

// stop sends the signal and waits for the process to end.
func (n *node) stop(ctx context.Context, signal syscall.Signal) error {
	if err := n.signal(signal); err != nil {
		return err
	}
	select {
	case <-n.exited:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("waiting for node %d to stop: %w", n.id, ctx.Err())
	}
}

func (n *node) close() {
	if n.running() {
		n.stop(context.Background(), syscall.SIGKILL)
	}
	n.admin.Close()
	for _, p := range []port{n.client, n.controller, n.http} {
		p.release()
	}
}
