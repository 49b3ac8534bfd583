package testkit

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"net/url"
	"slices"
)

// Gateway stands in for a middleman that speaks MySQL's protocol, such as ProxySQL or the front door of RDS.
// It passes everything on to a real server, whose account must have no password, except as its fields say.
type Gateway struct {
	// Answer sees each query. Unless it returns nil, the client gets that, and the server does not see the query.
	Answer func(query string) Reply
	// Login, with Cert and Key, makes clients log in with TLS and a password in cleartext, which it judges.
	Login     func(password string) bool
	Cert, Key string
}

// Reply is the packets that answer a query.
type Reply [][]byte

// ErrorReply is a server's error.
func ErrorReply(number uint16, state, message string) Reply {
	return Reply{append(binary.LittleEndian.AppendUint16([]byte{0xFF}, number), "#"+state+message...)}
}

// TextReply is a result of one text column, for a client of MySQL 8 or later.
func TextReply(values ...string) Reply {
	const column = "\x03def\x00\x00\x00\x01c\x01c\x0c\x21\x00\xff\x00\x00\x00\xfd\x00\x00\x00\x00\x00"
	reply := Reply{{1}, []byte(column)}
	for _, value := range values {
		reply = append(reply, append([]byte{byte(len(value))}, value...))
	}
	return append(reply, []byte("\xfe\x00\x00\x00\x00\x00\x00"))
}

// Start serves until the test ends, and returns the URL of a database through the gateway.
func (g Gateway) Start(t TB, target string) string {
	t.Helper()
	address, err := url.Parse(target)
	check(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	server := address.Host
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go g.serve(client, server)
		}
	}()
	address.Host = listener.Addr().String()
	return address.String()
}

func (g Gateway) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	if g.Login != nil {
		if client = g.logIn(client, server); client == nil {
			return
		}
	}
	go func() {
		_, _ = io.Copy(client, server)
		_ = client.Close()
	}()
	for {
		sequence, payload := readPacket(client)
		if payload == nil {
			return
		}
		var reply Reply
		if query, ok := bytes.CutPrefix(payload, []byte{3}); ok && sequence == 0 && g.Answer != nil {
			reply = g.Answer(string(query))
		}
		if reply == nil {
			writePacket(server, sequence, payload)
		}
		for i, packet := range reply {
			writePacket(client, byte(i+1), packet)
		}
	}
}

// logIn returns the encrypted connection of a client that has logged in, or nil.
func (g Gateway) logIn(plain, server net.Conn) net.Conn {
	const sslFlag, userAt = 0x08, 32 // the flag is in the second byte of the capabilities
	pair, err := tls.LoadX509KeyPair(g.Cert, g.Key)
	_, greeting := readPacket(server)
	if err != nil || greeting == nil {
		return nil
	}
	greeting[bytes.IndexByte(greeting, 0)+15] |= sslFlag
	writePacket(plain, 0, greeting)
	readPacket(plain) // the request for TLS
	client := tls.Server(plain, &tls.Config{Certificates: []tls.Certificate{pair}})
	_, hello := readPacket(client)
	writePacket(client, 3, []byte("\xfemysql_clear_password\x00"))
	_, password := readPacket(client)
	if password == nil || !g.Login(string(bytes.TrimSuffix(password, []byte{0}))) {
		writePacket(client, 5, ErrorReply(1045, "28000", "Access denied")[0])
		return nil
	}
	hello[1] &^= sslFlag
	proof := userAt + bytes.IndexByte(hello[userAt:], 0) + 1
	writePacket(server, 1, slices.Concat(hello[:proof], []byte{0}, hello[proof+1+int(hello[proof]):]))
	_, welcome := readPacket(server)
	writePacket(client, 5, welcome)
	return client
}

// readPacket returns no payload once the connection has ended.
func readPacket(from io.Reader) (sequence byte, payload []byte) {
	var header [4]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return 0, nil
	}
	payload = make([]byte, binary.LittleEndian.Uint32(header[:])&(1<<24-1))
	if _, err := io.ReadFull(from, payload); err != nil {
		return 0, nil
	}
	return header[3], payload
}

// writePacket leaves a failure for the next read to find.
func writePacket(to io.Writer, sequence byte, payload []byte) {
	header := binary.LittleEndian.AppendUint32(nil, uint32(len(payload))|uint32(sequence)<<24)
	_, _ = to.Write(append(header, payload...))
}
