package web

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"syscall"

	"rsc.io/qr"

	"github.com/locksql/locksql/internal/terminal"
	"github.com/locksql/locksql/internal/ticket"
)

const localhost = "localhost"

// Options says where the page is served. The zero value is localhost, on the port of the last time.
type Options struct {
	// URL is what the browser opens. Listen is the address behind it, by default the URL's port.
	URL, Listen string
	// TLS is nil on localhost, and behind a proxy that ends TLS.
	TLS *tls.Config
}

// Check fails for options that no passkey could work with, or that would put the page on a network in clear.
func (o Options) Check() error {
	origin, err := o.parse()
	host, _, _ := net.SplitHostPort(o.Listen)
	onLoopback := net.ParseIP(host).IsLoopback()
	switch {
	case err != nil, origin.Host == "", origin.String() != origin.Scheme+"://"+origin.Host:
		return errors.New("--web-url takes a scheme, a host name and a port, as in https://lox.example.org:8444")
	case net.ParseIP(origin.Hostname()) != nil:
		return errors.New("--web-url needs a host name: a passkey cannot belong to an IP address")
	case origin.Scheme == "http" && origin.Hostname() == localhost:
		if o.Listen != "" {
			return errors.New("--web-listen goes with an https --web-url; a local port is --web-url http://localhost:PORT")
		}
	case origin.Scheme != "https":
		return errors.New("--web-url must be https, except on localhost")
	case o.TLS == nil && !onLoopback:
		return errors.New("an https --web-url needs --tls-cert and --tls-key, " +
			"or --web-listen with a loopback address behind a proxy that ends TLS")
	}
	return nil
}

// parse spells the URL as a browser spells its origin.
func (o Options) parse() (*url.URL, error) {
	text := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(cmp.Or(o.URL, "http://localhost:0"))), "/")
	origin, err := url.Parse(text)
	if err == nil {
		origin.Host = strings.TrimSuffix(origin.Host, ":"+defaultPorts[origin.Scheme])
	}
	return origin, err
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func (p *Page) listen() error {
	saved, err := p.store.read()
	if err = cmp.Or(err, p.Check()); err != nil {
		return err
	}
	p.origin, _ = p.parse()
	port := cmp.Or(p.origin.Port(), defaultPorts[p.origin.Scheme])
	// The same port as before lets an open tab find lox again.
	last, wasLocal := strings.CutPrefix(saved.URL, "http://localhost:")
	if p.URL == "" && wasLocal {
		if p.listenOn(last) == nil {
			return nil
		}
		p.Say(ticket.Warning, "another program has taken "+saved.URL+": close any tab that is open there")
	}
	if err := p.listenOn(port); err != nil {
		return fmt.Errorf("the page cannot be served: %w", err)
	}
	return p.store.update(func(s *stored) error { s.URL = p.origin.String(); return nil })
}

// listenOn takes both of localhost's addresses, since a program that had the other would get the browser's requests.
func (p *Page) listenOn(port string) error {
	local, address := p.Listen == "" && p.origin.Hostname() == localhost, cmp.Or(p.Listen, ":"+port)
	if local {
		address = "127.0.0.1:" + port
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	p.listeners = []net.Listener{listener}
	if local {
		_, port, _ = net.SplitHostPort(listener.Addr().String())
		p.origin.Host = strings.TrimSuffix(localhost+":"+port, ":"+defaultPorts[p.origin.Scheme])
		if listener, err = net.Listen("tcp", "[::1]:"+port); err == nil {
			p.listeners = append(p.listeners, listener)
		} else if errors.Is(err, syscall.EADDRINUSE) { // any other failure means that the machine has no IPv6
			return errors.Join(err, p.stopListening())
		}
	}
	for i := range p.listeners {
		if p.TLS != nil && p.origin.Scheme == "https" {
			p.listeners[i] = tls.NewListener(p.listeners[i], p.TLS)
		}
	}
	return nil
}

func (p *Page) stopListening() (err error) {
	for _, listener := range p.listeners {
		err = errors.Join(err, listener.Close())
	}
	p.listeners = nil
	return err
}

// Invitation returns the lines that lead to the page. While there is no passkey,
// the link signs in or enrols one, if only the human will read it.
func (p *Page) Invitation(isPrivate bool) []terminal.Line {
	link, use := p.origin.String()+"/", "sign in with your passkey; `lox passkey add NAME` enrols one"
	err := p.store.update(func(s *stored) error {
		switch {
		case !isPrivate:
		case p.linkSignsIn(s):
			link, use = s.link(signIn, "", nil), "this link signs in, and so does anyone who has it"
		case len(s.passkeysAt(p.origin.Hostname())) == 0:
			link, use = s.link(enrolment, "", nil), "this link enrols your passkey, once, within 15 minutes"
		}
		return nil
	})
	if err != nil {
		return []terminal.Line{terminal.Red.Line("there is no link to the page: " + err.Error())}
	}
	return append(LinkLines(link), terminal.Dim.Line(use))
}

// LinkLines shows a link, with a QR code if another device can open it.
func LinkLines(link string) []terminal.Line {
	lines := []terminal.Line{{Unbroken: true, Spans: []terminal.Span{terminal.Bold.Span("Page: "), terminal.Cyan.Span(link)}}}
	code, err := qr.Encode(link, qr.L)
	if err != nil || strings.HasPrefix(link, "http:") {
		return lines
	}
	// Each character is two modules, one over the other. The light ones are drawn, as is the margin.
	const margin = 4
	blocks := map[[2]bool]string{{false, false}: "█", {false, true}: "▀", {true, false}: "▄", {true, true}: " "}
	for y := -margin; y < code.Size+margin; y += 2 {
		var row strings.Builder
		for x := -margin; x < code.Size+margin; x++ {
			row.WriteString(blocks[[2]bool{code.Black(x, y), code.Black(x, y+1)}])
		}
		lines = append(lines, terminal.Line{Unbroken: true, Spans: []terminal.Span{terminal.Plain.Span(row.String())}})
	}
	return lines
}
