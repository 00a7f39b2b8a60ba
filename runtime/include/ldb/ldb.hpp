// All of ldb.
#pragma once

#include <ldb/barrier.hpp>
#include <ldb/blocking.hpp>
#include <ldb/channel.hpp>
#include <ldb/condition_variable.hpp>
#include <ldb/deadline.hpp>
#include <ldb/fs.hpp>
#include <ldb/io.hpp>
#include <ldb/latch.hpp>
#include <ldb/local.hpp>
#include <ldb/mutex.hpp>
#include <ldb/net.hpp>
#include <ldb/once.hpp>
#include <ldb/profiler.hpp>
#include <ldb/request.hpp>
#include <ldb/result.hpp>
#include <ldb/run.hpp>
#include <ldb/scope.hpp>
#include <ldb/select.hpp>
#include <ldb/semaphore.hpp>
#include <ldb/shared_mutex.hpp>
#include <ldb/stats.hpp>
#include <ldb/this_thread.hpp>
#include <ldb/thread.hpp>
#include <ldb/zone.hpp>
