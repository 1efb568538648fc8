package broker

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/coder/websocket"
)

// smallBody is the largest answer of known length that is scrubbed in one piece.
const smallBody = 64 << 10

var buffers = sync.Pool{New: func() any { return new([smallBody]byte) }}

// outgoing builds the request for the upstream. Without Range, a secret cannot
// be fetched in pieces too small to recognise.
func (c *call) outgoing() *http.Request {
	header := c.r.Header.Clone()
	dropHopHeaders(header)
	dropHeaders(header, "Cookie Range If-Range Request-Range Expect Accept-Charset Grpc-Accept-Encoding Forwarded X-Forwarded-Host")
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") {
		header.Set("Accept-Encoding", "gzip")
	} else {
		header.Set("Accept-Encoding", "identity")
	}
	if c.r.Header.Get("Te") == "trailers" {
		header.Set("Te", "trailers")
	}
	if header["User-Agent"] == nil {
		header.Set("User-Agent", "earshot")
	}
	target := *c.target
	out := &http.Request{Method: c.r.Method, URL: &target, Header: header, ContentLength: c.r.ContentLength}
	if len(c.body) > 0 {
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(c.body)), nil }
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(c.body)), int64(len(c.body))
	} else if c.body != nil {
		out.ContentLength = 0
	} else if out.ContentLength != 0 {
		out.Body = c.r.Body
	}
	return out.WithContext(c.ctx)
}

func dropHopHeaders(header http.Header) {
	for _, value := range header["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			header.Del(textproto.TrimString(name))
		}
	}
	dropHeaders(header, "Connection Keep-Alive Proxy-Authenticate Proxy-Authorization Proxy-Connection Te Trailer Transfer-Encoding Upgrade")
}

func dropHeaders(header http.Header, names string) {
	for name := range strings.FieldsSeq(names) {
		delete(header, name)
	}
}

// listIn returns the items of a header whose values are lists.
func listIn(header http.Header, name string) []string {
	return strings.FieldsFunc(strings.Join(header[name], ","), func(r rune) bool { return r == ',' || r == ' ' })
}

// exchange sends out, and has respond hand the answer on. Before that, inspect sees
// its head and says whether it is outside content.
func (b *Broker) exchange(c *call, transport http.RoundTripper, out *http.Request,
	respond func(*call, *http.Response) error, inspect func(*http.Response) (outside bool)) (err error) {
	var socket *websocket.Conn
	var response *http.Response
	if c.wantsWebSocket() {
		socket, response, err = c.dialWebSocket(transport, out)
	} else {
		response, err = transport.RoundTrip(out)
	}
	if err != nil {
		return fmt.Errorf("%s did not answer: %w", c.entry.Host, err)
	}
	defer response.Body.Close()
	if socket != nil {
		defer func() { _ = socket.CloseNow() }()
	}
	if inspect(response) {
		if err := b.noteOutside(c); err != nil {
			return err
		}
	}
	if socket == nil {
		return respond(c, response)
	}
	b.relayWebSocket(c, socket, response)
	return nil
}

// respond hands an answer to the client, decoded and scrubbed.
func (b *Broker) respond(c *call, response *http.Response) error {
	if response.StatusCode < http.StatusOK {
		return errors.New("the service switched protocols, which the broker cannot check")
	}
	scrubber := b.answerScrubber()
	if c.r.Method == http.MethodHead || response.ContentLength == 0 || response.StatusCode == http.StatusNotModified {
		c.writeHeader(response, scrubber)
		return nil
	}
	body, err := decoded(response)
	if err != nil {
		return err
	}
	buffer := buffers.Get().(*[smallBody]byte)
	defer buffers.Put(buffer)
	if size := response.ContentLength; size > 0 && size <= smallBody && len(response.Trailer) == 0 && !isStream(response) {
		if _, err := io.ReadFull(body, buffer[:size]); err != nil {
			return fmt.Errorf("the answer of %s was cut short: %w", c.entry.Host, err)
		}
		text, _ := scrubber.Bytes(buffer[:size])
		response.Header.Set("Content-Length", strconv.Itoa(len(text)))
		c.writeHeader(response, scrubber)
		_, _ = c.w.Write(text) // A client that has left needs no answer.
		return nil
	}
	// Otherwise the first write closes the request's body, and the transport, if it
	// is still reading that, drops the connection in mid-answer.
	if err := http.NewResponseController(c.w).EnableFullDuplex(); err != nil {
		return err
	}
	response.Header.Del("Content-Length")
	c.writeHeader(response, scrubber)
	if err := stream(c.w, body, scrubber, buffer[:]); err != nil {
		// Breaking the connection is the only way to say that the body is not whole.
		panic(http.ErrAbortHandler)
	}
	scrubber.copyHeader(c.w.Header(), response.Trailer, http.TrailerPrefix)
	_ = c.r.Body.Close() // The transport must not read on into the client's next request.
	return nil
}

func isStream(response *http.Response) bool {
	kind := response.Header.Get("Content-Type")
	return strings.HasPrefix(kind, "text/event-stream") || strings.HasPrefix(kind, "application/grpc")
}

// stream passes each piece on as it arrives.
func stream(w http.ResponseWriter, body io.Reader, scrubber *answerScrubber, buffer []byte) error {
	client, scrubbed := http.NewResponseController(w), scrubber.Writer(w)
	for {
		if err := client.Flush(); err != nil {
			return err
		}
		n, readErr := body.Read(buffer)
		if _, err := scrubbed.Write(buffer[:n]); err != nil {
			return err
		}
		if readErr == io.EOF {
			return scrubbed.Close()
		} else if readErr != nil {
			return readErr
		}
	}
}

func (c *call) writeHeader(response *http.Response, scrubber *answerScrubber) {
	dropHopHeaders(response.Header)
	header := c.w.Header()
	scrubber.copyHeader(header, response.Header, "")
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // Keeps the server from guessing one.
	}
	if location := header.Get("Location"); c.base != nil && location != "" {
		// A client that came by a base URL may know no other way back.
		if next, err := c.target.Parse(location); err == nil {
			header.Set("Location", next.String())
			base := strings.Replace(c.base.url.String(), pathMark, c.holder.placeholders[c.base.name], 1)
			if rest, ok := strings.CutPrefix(next.String(), base+"/"); ok {
				header.Set("Location", c.base.basePath(c.holder)+"/"+rest)
			}
		}
	}
	c.w.WriteHeader(response.StatusCode)
}

// decoded undoes each Content-Encoding. The broker offers only gzip, and passes
// on nothing that it cannot read.
func decoded(response *http.Response) (body io.Reader, err error) {
	body = response.Body
	codings := listIn(response.Header, "Content-Encoding")
	if grpc := response.Header.Get("Grpc-Encoding"); len(codings) > 4 || grpc != "" && grpc != "identity" {
		return nil, errUnreadable
	}
	for _, coding := range slices.Backward(codings) {
		switch strings.ToLower(coding) {
		case "identity":
			continue
		case "gzip", "x-gzip":
			body, err = gzip.NewReader(body)
		case "deflate":
			body, err = inflate(bufio.NewReader(body))
		default:
			err = errUnreadable
		}
		if err != nil {
			return nil, errUnreadable
		}
		response.ContentLength = -1
	}
	delete(response.Header, "Content-Encoding")
	return body, nil
}

var errUnreadable = errors.New("the service did answer, but in an encoding that could not be read and so not checked for secrets; " +
	"the broker reads gzip and deflate")

// inflate reads "deflate", which servers send with or without its zlib wrapper.
func inflate(body *bufio.Reader) (io.Reader, error) {
	if head, err := body.Peek(1); err == nil && head[0]&0x0f != 8 {
		return flate.NewReader(body), nil
	}
	return zlib.NewReader(body)
}
