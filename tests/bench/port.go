package main

import (
	"fmt"
	"syscall"
)

// A port is held by a socket that is bound but never listens. The kernel then gives its number to
// no other socket that asks for a free one, while a broker can still listen on it, restarts included.
type port struct{ socket, number int }

func reservePort() (port, error) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return port{}, err
	}
	var bound syscall.Sockaddr
	err = syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1)
	if err == nil {
		err = syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}})
	}
	if err == nil {
		bound, err = syscall.Getsockname(socket)
	}
	if err != nil {
		syscall.Close(socket)
		return port{}, fmt.Errorf("reserving a port: %w", err)
	}
	return port{socket, bound.(*syscall.SockaddrInet4).Port}, nil
}

func (p port) String() string { return fmt.Sprintf("127.0.0.1:%d", p.number) }

func (p port) release() { syscall.Close(p.socket) }
