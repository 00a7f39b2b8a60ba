// The counterpart of servers/ldb_server.cpp, on the package net, which is much cheaper than net/http.
package main

import (
	"fmt"
	"net"
)

const httpAnswer = "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\nHello, world!"

// As in servers/protocol.hpp.
func appendAnswers(answers, bytes []byte, matched *int) []byte {
	const end = "\r\n\r\n"
	for _, each := range bytes {
		if each == end[*matched] {
			*matched++
		} else if each == '\r' {
			*matched = 1
		} else {
			*matched = 0
		}
		if *matched == len(end) {
			*matched = 0
			answers = append(answers, httpAnswer...)
		}
	}
	return answers
}

func serveClient(client net.Conn, echoes bool) {
	defer client.Close()
	room, answers, matched := make([]byte, 2048), []byte{}, 0
	for {
		size, err := client.Read(room)
		if err != nil {
			return
		}
		if echoes {
			answers = room[:size]
		} else {
			answers = appendAnswers(answers[:0], room[:size], &matched)
		}
		if _, err := client.Write(answers); err != nil {
			return
		}
	}
}

func serve(protocol string) {
	verify(protocol == "http" || protocol == "echo", "the protocol is http or echo")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	fmt.Println("listening on", listener.Addr())
	for {
		client, err := listener.Accept()
		check(err)
		go serveClient(client, protocol == "echo")
	}
}
