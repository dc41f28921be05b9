// A unit of deferred work, and a queue of them. Neither calls malloc when warm.

#ifndef SLUICE_RUNTIME_ASYNC_TASK_H_
#define SLUICE_RUNTIME_ASYNC_TASK_H_

#include <memory>
#include <type_traits>
#include <utility>

#include "sluice/runtime/base/host_order.h"
#include "sluice/runtime/base/object_pool.h"

namespace sluice::internal {

class Task : public Pooled {
 public:
  virtual ~Task() = default;

  // Runs the task and destroys it, knowing what its creator knew.
  static void Run(std::unique_ptr<Task> task) {
    const HostOrder::Scope scope;
    task->order.Adopt();
    task->Invoke();
    task.reset();
  }

  Task* next = nullptr;  // For whichever list holds the task.
  HostOrder order = HostOrder::Current();

 private:
  virtual void Invoke() = 0;
};

using TaskPtr = std::unique_ptr<Task>;

template <typename Function>
TaskPtr MakeTask(Function function) {
  class Impl final : public Task {
   public:
    explicit Impl(Function&& function) : function_(std::move(function)) {}

   private:
    void Invoke() override { std::move(function_)(); }
    Function function_;
  };
  return std::make_unique<Impl>(std::move(function));
}

// First in, first out. Not thread-safe, and must be empty when it is dropped.
class TaskQueue {
 public:
  bool empty() const { return head_ == nullptr; }

  void Push(TaskPtr task) {
    Task* added = task.release();
    added->next = nullptr;
    (empty() ? head_ : tail_->next) = added;
    tail_ = added;
  }

  // Null if the queue is empty.
  TaskPtr Pop() {
    return TaskPtr(empty() ? nullptr : std::exchange(head_, head_->next));
  }

 private:
  Task* head_ = nullptr;
  Task* tail_ = nullptr;
};

}  // namespace sluice::internal

#endif  // SLUICE_RUNTIME_ASYNC_TASK_H_
