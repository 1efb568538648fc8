// Package parcel passes a value and open files between two of Earshot's processes, over a unix socket.
package parcel

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

const (
	maxFiles = 4
	maxSize  = 16 << 20
)

// Send sends a value with copies of the files. One socket has one sender at a time.
func Send(conn *net.UnixConn, value any, files ...syscall.Conn) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(value); err != nil {
		return err
	}
	var fds []int
	for _, file := range files {
		// File.Fd would make the file block, for every process that has it.
		raw, err := file.SyscallConn()
		if err != nil {
			return err
		}
		if err := raw.Control(func(fd uintptr) { fds = append(fds, int(fd)) }); err != nil {
			return err
		}
	}
	var rights []byte
	if len(fds) > 0 {
		rights = syscall.UnixRights(fds...)
	}
	if _, _, err := conn.WriteMsgUnix(binary.BigEndian.AppendUint32(nil, uint32(body.Len())), rights, nil); err != nil {
		return err
	}
	_, err := body.WriteTo(conn)
	return err
}

// Receive reads what [Send] sent into value. The caller closes the files.
func Receive(conn *net.UnixConn, value any) (files []*os.File, err error) {
	head, rights := make([]byte, 4), make([]byte, syscall.CmsgSpace(4*maxFiles))
	n, rightsSize, _, _, err := conn.ReadMsgUnix(head, rights)
	if err != nil {
		return nil, err
	}
	messages, _ := syscall.ParseSocketControlMessage(rights[:rightsSize]) // the kernel wrote them
	for _, message := range messages {
		fds, _ := syscall.ParseUnixRights(&message)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "parcel"))
		}
	}
	if err := readBody(conn, head[:n], value); err != nil {
		Close(files)
		return nil, err
	}
	return files, nil
}

func readBody(conn io.Reader, head []byte, value any) error {
	var size uint32
	if err := binary.Read(io.MultiReader(bytes.NewReader(head), conn), binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxSize {
		return errors.New("the message is too long")
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(conn, body); err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(body)).Decode(value)
}

// Close closes files.
func Close(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// Conn turns the file of a socket into a connection, and closes the file.
func Conn[T net.Conn](file *os.File) (conn T, err error) {
	defer file.Close()
	opened, err := net.FileConn(file)
	if err != nil {
		return conn, err
	}
	conn, ok := opened.(T)
	if !ok {
		opened.Close()
		return conn, errors.New("the socket is of another kind")
	}
	return conn, nil
}
