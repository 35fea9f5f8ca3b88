package sim

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

func startServer(dir string) (*server.Server, error) {
	s, err := server.NewServer(&server.Options{
		DontListen: true, NoSigs: true, NoLog: true, NoSublistCache: true,
		JetStream: true, StoreDir: dir, JetStreamMaxMemory: 1 << 50, JetStreamMaxStore: 1 << 50,
	})
	if err != nil {
		return nil, err
	}
	s.Start()
	if !s.ReadyForConnections(time.Minute) {
		s.Shutdown()
		return nil, errors.New("the NATS server did not start")
	}
	return s, nil
}

// Dial implements nats.CustomDialer.
func (p *process) Dial(string, string) (net.Conn, error) {
	conn, err := p.server.InProcessConn()
	return &faultyConn{Conn: conn, process: p}, err
}

// A faultyConn is a connection to NATS with a fault point at each commit. It must not sleep:
// the client holds a mutex while it writes, and fake time stands still while anyone waits for one.
type faultyConn struct {
	net.Conn
	process *process
	unsent  []byte
}

// A publication is a PUB or HPUB of the NATS protocol.
type publication struct {
	subject, reply string
	header, body   []byte
}

func (w *faultyConn) Write(data []byte) (int, error) {
	w.unsent = append(w.unsent, data...)
	var out []byte
	var pending []fault
	for !w.process.dead() {
		frame, p := cutFrame(w.unsent)
		if frame == nil {
			break
		}
		w.unsent = w.unsent[len(frame):]
		if p == nil {
			out = append(out, frame...)
			continue
		}
		fault := w.intercept(p)
		out, pending = p.appendTo(out), append(pending, fault)
		if fault == die {
			break
		}
	}
	if len(out) > 0 {
		if _, err := w.Conn.Write(out); err != nil {
			return 0, err
		}
	}
	for _, fault := range pending {
		w.process.applyFault(fault)
	}
	return len(data), nil
}

// intercept applies the fault of a commit. It also keeps streams in memory, which is several times as fast.
func (w *faultyConn) intercept(p *publication) fault {
	if strings.HasPrefix(p.subject, "$JS.API.STREAM.CREATE.") {
		p.body = bytes.Replace(p.body, []byte(`"storage":"file"`), []byte(`"storage":"memory"`), 1)
	}
	if !p.commits() {
		return none
	}
	fault := w.process.faults.next(commits)
	if fault != none {
		w.process.mu.Lock()
		w.process.logf("    nats %s %s", p.subject, fault)
		w.process.mu.Unlock()
	}
	// Nobody listens to these subjects.
	switch fault {
	case fail:
		p.subject = "nowhere"
	case lose:
		p.reply = "nowhere"
	default:
	}
	return fault
}

// commits reports whether a publication asks a stream to store something: one message, or the
// atomic batch that it ends. Heartbeats are left out, since their number depends on time.
func (p *publication) commits() bool {
	ours := !strings.HasPrefix(p.subject, "$JS.") && !strings.Contains(p.subject, ".replica.")
	inBatch := bytes.Contains(p.header, []byte("Nats-Batch-Id")) && !bytes.Contains(p.header, []byte("Nats-Batch-Commit"))
	return ours && p.reply != "" && !inBatch
}

// cutFrame gives the first operation in data, or nil if that is not whole yet.
func cutFrame(data []byte) (frame []byte, p *publication) {
	line, rest, whole := bytes.Cut(data, []byte("\r\n"))
	if !whole {
		return nil, nil
	}
	words := strings.Fields(string(line))
	sizes := map[string]int{"PUB": 1, "HPUB": 2}[words[0]]
	if sizes == 0 {
		return data[:len(line)+2], nil
	}
	header, total := 0, atoi(words[len(words)-1])
	if sizes == 2 {
		header = atoi(words[len(words)-2])
	}
	if len(rest) < total+2 {
		return nil, nil
	}
	p = &publication{subject: words[1], header: rest[:header], body: rest[header:total]}
	if len(words) > 2+sizes {
		p.reply = words[2]
	}
	return data[:len(line)+2+total+2], p
}

func (p *publication) appendTo(out []byte) []byte {
	if len(p.header) == 0 {
		return fmt.Appendf(out, "PUB %s %s %d\r\n%s\r\n", p.subject, p.reply, len(p.body), p.body)
	}
	return fmt.Appendf(out, "HPUB %s %s %d %d\r\n%s%s\r\n", p.subject, p.reply, len(p.header), len(p.header)+len(p.body), p.header, p.body)
}
