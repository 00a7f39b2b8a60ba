// Sockets.
#pragma once

#include <ldb/net/address.hpp>
#include <ldb/net/buffer.hpp>
#include <ldb/net/listener.hpp>
#include <ldb/net/stream.hpp>
#include <ldb/net/udp_socket.hpp>
