package web

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"
)

// Listen listens on a loopback address, and refuses any other.
func Listen(address string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("%q is not an address such as 127.0.0.1:8080", address)
	}
	if host == "" || strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if !isLoopback(host) {
		return nil, fmt.Errorf("%s is not a loopback address; to look from another machine, forward the port with ssh -L, or write the page with -o", host)
	}
	return net.Listen("tcp", net.JoinHostPort(host, port))
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return strings.EqualFold(host, "localhost") || (err == nil && ip.IsLoopback())
}

// Handler serves the page, the core and the trace, and nothing else. It answers
// only to a loopback name, so that another site cannot reach it by rebinding its own.
func Handler(content Content) (http.Handler, error) {
	mux := http.NewServeMux()
	serve := func(pattern, kind string, source io.ReaderAt, size int64) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", kind)
			http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(source, 0, size))
		})
	}
	var trace *asset
	if content.Trace != nil {
		trace = &asset{Name: content.Name, URL: "trace"}
		serve("/trace", "application/octet-stream", content.Trace, content.Trace.Size())
	}
	var page bytes.Buffer
	if err := render(&page, &asset{URL: "core.wasm"}, trace, content.Sources); err != nil {
		return nil, err
	}
	serve("/{$}", "text/html; charset=utf-8", bytes.NewReader(page.Bytes()), int64(page.Len()))
	serve("/core.wasm", "application/wasm", bytes.NewReader(content.Core), int64(len(content.Core)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = r.Host
		}
		if !isLoopback(host) {
			http.Error(w, "this server answers only to localhost", http.StatusForbidden)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	}), nil
}
