#pragma once

namespace ldb::detail {

struct list_link {
  list_link* next = nullptr;
  list_link* previous = nullptr;

  bool is_linked() const noexcept { return next != nullptr; }
};

// A queue of objects that derive from list_link. It is one pointer into a ring, so it can be constant-initialised, and
// never allocates. Node may be incomplete where the list is only declared.
template <typename Node>
class intrusive_list {
 public:
  bool empty() const noexcept { return first_ == nullptr; }
  Node* front() const noexcept { return static_cast<Node*>(first_); }
  Node* after(const Node& node) const noexcept { return node.next == first_ ? nullptr : static_cast<Node*>(node.next); }

  void push_back(Node& node) noexcept {
    if (empty()) {
      first_ = node.next = node.previous = &node;
      return;
    }
    node.next = first_;
    node.previous = first_->previous;
    node.previous->next = &node;
    first_->previous = &node;
  }

  void push_front(Node& node) noexcept {
    push_back(node);
    first_ = &node;
  }

  void remove(Node& node) noexcept {
    if (first_ == &node) first_ = node.next == &node ? nullptr : node.next;
    node.previous->next = node.next;
    node.next->previous = node.previous;
    node.next = nullptr;
  }

  Node* pop_front() noexcept {
    Node* const node = front();
    if (node != nullptr) remove(*node);
    return node;
  }

 private:
  list_link* first_ = nullptr;
};

}  // namespace ldb::detail
