// TLS on OpenSSL. It is optional, and not in ldb.hpp: link with -lldbrt-tls, or pkg-config's ldbrt-tls.
#pragma once

#include <ldb/tls/context.hpp>
#include <ldb/tls/stream.hpp>
