#include "record/recording.h"

#include <chrono>
#include <thread>

namespace restride::python {
namespace {

void note_orphan(Node& node) {
  if (node.owner == nullptr || node.storage != nullptr || node.is_orphan) return;
  node.is_orphan = true;
  node.owner->orphan_bytes += node.type->bytes;
}

}  // namespace

Recording::Turn::Turn(Recording& recording) : recording_(&recording) {
  PyThreadState* const own = PyThreadState_Get();
  while (recording.thread_ != nullptr && recording.thread_ != own) {
    PyEval_SaveThread();
    std::this_thread::sleep_for(std::chrono::microseconds(20));
    parked_at_exit([own] { PyEval_RestoreThread(own); });
  }
  is_outermost_ = std::exchange(recording.thread_, own) == nullptr;
}

Recording::Turn::~Turn() {
  if (is_outermost_) recording_->thread_ = nullptr;
}

void Recording::add(Lazy& lazy, Ref<Node> content) {
  auto* storage = new Storage{{}, this, content, {}};
  content->storage = storage;
  if (content->is_pending()) pending_bytes += content->type->bytes;
  (content->is_pending() ? pending : in_memory).push_back(*storage);
  add(lazy, *storage, std::move(content));
}

void Recording::add(Lazy& lazy, Storage& storage, Ref<Node> view) {
  lazy.storage = &storage;
  storage.lazies.push_back(lazy);
  ++storage.lazy_count;
  set_node(lazy, std::move(view));
}

void Recording::remove(Lazy& lazy) {
  Storage* storage = std::exchange(lazy.storage, nullptr);
  if (storage == nullptr) return;
  // Dropping a node may run any code, so the nodes go last, when all else is in order.
  const Ref<Node> node = std::move(lazy.node);
  --node->holders;
  lazy.leave_list();
  if (--storage->lazy_count > 0) return;
  const Ref<Node> content = std::move(storage->content);
  if (content->is_pending()) storage->recording->pending_bytes -= content->type->bytes;
  content->storage = nullptr;
  note_orphan(*content);
  delete storage;
}

void Recording::set_node(Lazy& lazy, Ref<Node> node) {
  ++node->holders;
  if (lazy.node) --lazy.node->holders;
  lazy.node = std::move(node);
}

void Recording::set_content(Storage& storage, Ref<Node> content) {
  storage.content->storage = nullptr;
  content->storage = &storage;
  storage.content = std::move(content);
}

void Recording::set_array(Node& node, nb::handle array, void* data) {
  node.array = nb::borrow(array);
  node.data = static_cast<char*>(data);
  if (node.storage != nullptr) {
    pending_bytes -= node.type->bytes;
    in_memory.push_back(*node.storage);
  }
  own(node);
  node.operation = nullptr;
  node.drop_operands();
}

void Recording::own(Node& node) {
  node.owner = this;
  note_orphan(node);
}

void Recording::refuse_if_planning(std::string_view what) const {
  if (purpose != Purpose::kPlan) return;
  fail(ErrorKind::kType, function->name,
       std::string(what) +
           " cannot be part of a plan, which is one run of restride's kernels and "
           "writes to no argument; explain() tells what a call does");
}

}  // namespace restride::python
