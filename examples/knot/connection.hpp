#pragma once

#include "options.hpp"
#include "platform.hpp"
#include "site.hpp"

// The life of one connection, and of its thread.
void serve(platform::client& client, site& files, const timeouts& limits);
