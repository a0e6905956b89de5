#pragma once

namespace restride {

/// Joins lambdas into one visitor, so that std::visit makes the compiler check that no case is
/// missing.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace restride
