// The store, and the two kinds of thread that share it.
#pragma once

#include <cstddef>
#include <string>

#include "options.hpp"
#include "resp.hpp"

// Adds "preloaded:0", "preloaded:1" and so on, to give the snapshots something to write.
void preload(std::size_t keys);

// Carries out one command as one request, and appends its reply. May move from the command's words.
void request_handler(resp::command& command, std::string& replies);

// Writes a snapshot to `path`, pauses, and starts over, until it is cancelled.
void background_thread(snapshot_mode mode, const std::string& path);
