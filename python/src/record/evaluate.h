#pragma once

#include <string_view>

#include "record/recording.h"
#include "record/subgraph.h"

// When pending work is done. In each function, `purpose` says for people why that is now.

namespace restride::python {

/// Brings the roots of the nodes into memory, in as few plans as autograd and the devices allow.
/// Costly values on the way that the function still holds come along.
void evaluate(Recording& recording, Span<Node*> nodes, std::string_view purpose);

/// evaluate() for all that the function can still reach.
void evaluate_all(Recording& recording, std::string_view purpose);

void evaluate_all_but(Recording& recording, Span<Node*> spared, std::string_view purpose);

/// Called before memory changes: evaluates all that the function can still reach and that reads any
/// of these addresses. `spared` is a value that nothing will ask for after the write.
void evaluate_readers(Recording& recording, Span<Interval> addresses, std::string_view purpose,
                      const Storage* spared = nullptr);

/// Called before a subgraph is run for a write: evaluates the costly values in it that the function
/// still holds, apart from `spared`. Returns whether there were any, which outdates the subgraph.
bool keep_costly_values(Recording& recording, const Subgraph& subgraph, const Storage* spared);

/// Evaluates what is pending if that frees more memory than it takes.
void bound_memory(Recording& recording);

/// The real array for a node, as the library would have made it: a view is a view.
nb::object real_array(Recording& recording, Node& node, std::string_view purpose);

/// The real array of a settled lazy array.
nb::object settled_array(Lazy& lazy);

/// For memory that the function may reach without restride's knowledge from now on. All lazy arrays
/// that share any of it are settled, and all that reads it is evaluated.
void expose(Storage& storage, std::string_view purpose);

/// For a lazy array that meets those of another call, which takes it for a real one.
void settle_foreign(Lazy& lazy, std::string_view purpose);

void settle_all(Recording& recording, std::string_view purpose);

}  // namespace restride::python
