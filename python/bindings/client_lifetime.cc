// How a client shuts down: when it is closed or dropped, and when Python exits.

#include <cstdio>
#include <memory>
#include <set>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "sluice/python/bindings/interrupts.h"
#include "sluice/python/bindings/objects.h"
#include "sluice/runtime/async/continuations.h"
#include "sluice/runtime/async/unseen_errors.h"
#include "sluice/thunks/executor/finish_runs.h"

namespace sluice::python {
namespace {

// What a shell reports for a process that Ctrl-C ended.
constexpr int kInterruptedStatus = 130;
// An idle client shuts down well within this. A collection must not wait longer
// for a busy one, whose callbacks may want a lock that this thread holds.
constexpr absl::Duration kDropPatience = absl::Milliseconds(100);

// Guarded by the GIL.
struct Clients {
  int created = 0;
  std::set<PyClient*> alive;
  std::vector<Future<>> awaited_at_exit;  // Shutdowns and done callbacks.
  bool gave_up = false;
};

Clients& AllClients() {
  static absl::NoDestructor<Clients> clients;
  return *clients;
}

void AwaitAtExit(const Future<>& future) {
  std::vector<Future<>>& awaited = AllClients().awaited_at_exit;
  // Pruning only when the list is full keeps the cost for each one constant.
  if (awaited.size() == awaited.capacity()) {
    std::erase_if(awaited, [](auto& done) { return done.IsReady(); });
    awaited.reserve(2 * awaited.size());
  }
  awaited.push_back(future);
}

void WaitForEverything() {
  // Other threads run during each wait, and may drop a client.
  std::vector<nb::object> clients;
  for (PyClient* client : AllClients().alive) {
    clients.push_back(nb::find(client));
  }
  for (const nb::object& client : clients) {
    if (client) nb::inst_ptr<PyClient>(client)->FinishRuns();
  }
  std::vector<Future<>>& awaited = AllClients().awaited_at_exit;
  std::erase_if(awaited, [](auto& done) { return done.IsReady(); });
  const Future<> all = AfterAll(awaited);
  // A client that is shutting down speaks for itself, and a little sooner.
  const double patience = absl::ToDoubleSeconds(2 * internal::kLongWait);
  Wait(*all.state(), patience).IgnoreError();
  if (all.IsReady()) return;
  internal::SayWhatIsAwaited("done callbacks, or the runs of a dropped client");
  Wait(*all.state()).IgnoreError();
}

// Destroying a client waits for its runs, so it gets a thread.
struct ShutDownAside {
  void operator()(Client* client) {
    try {
      std::thread([client, closed = std::move(closed)]() mutable {
        delete client;
        closed.Set(absl::OkStatus());
      }).detach();
    } catch (const std::system_error&) {
      // The client stays, and the dropped promise says that it did not close.
      return;
    }
  }

  Promise<> closed;
};

}  // namespace

PyClient::PyClient(std::unique_ptr<Client> client)
    : kind(client->backend()),
      reason(client->backend_reason()),
      serial(++AllClients().created),
      backend_(&client->devices().front()->backend()),
      closed_(absl::OkStatus()) {
  Promise<> closed;
  closed_ = closed.future();
  client_.reset(client.release(), ShutDownAside{std::move(closed)});
  AllClients().alive.insert(this);
}

PyClient::~PyClient() {
  AllClients().alive.erase(this);
  Close();
  const ReleaseGil released;
  if (!internal::InsideRuntime()) closed_.AwaitFor(kDropPatience).IgnoreError();
  backend_ = nullptr;
}

std::shared_ptr<Client> PyClient::Get() const {
  if (!client_) Raise(internal::FailedPrecondition("the client is closed"));
  return client_;
}

void PyClient::FinishRuns() const {
  const std::shared_ptr<Client> client = client_;
  if (!client) return;
  Interruptibly([&] {
    const bool finished = client->FinishRuns();
    if (!finished) client->CancelRuns();
    return finished;
  });
}

Future<> PyClient::Close() {
  if (client_) {
    AwaitAtExit(closed_);
    client_ = nullptr;
  }
  return closed_;
}

Promise<> HoldUpExit() {
  Promise<> promise;
  AwaitAtExit(promise.future());
  return promise;
}

bool FinishAtExit() {
  bool& gave_up = AllClients().gave_up;
  try {
    if (!gave_up) WaitForEverything();
  } catch (const nb::python_error&) {
    gave_up = true;
    std::fputs("sluice: interrupted; the unfinished work is lost\n", stderr);
    internal::FailAtExit(kInterruptedStatus);
    WithoutGil(internal::GiveUpOnAllRuns);
  }
  internal::ReportUnseenErrors();
  return !gave_up;
}

void ShutDownAtExit() {
  FinishAtExit();
  for (PyClient* client : AllClients().alive) client->Close();
  FinishAtExit();  // For the shutdowns, and for runs that other threads added.
  WithoutGil([] { ClosePython(kDropPatience); });
}

}  // namespace sluice::python
