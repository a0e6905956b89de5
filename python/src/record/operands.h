#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "arrays/ufuncs.h"
#include "record/recording.h"

namespace restride::python {

/// The arguments of a call, read for recording: its arrays as nodes, and all else as a key.
class Operands {
 public:
  /// Why a node is evaluated when secure() has failed.
  static constexpr std::string_view kUrgency = "since an operand is a large array that is not lazy";

  Operands(const Spelling& spelling, const Arguments& arguments);
  Operands(const Operands&) = delete;
  Operands& operator=(const Operands&) = delete;
  ~Operands();

  /// The rest of this class may be used only if this holds.
  bool can_be_recorded() const { return can_be_recorded_; }

  Recording& recording() const { return *recording_; }
  CallSignature& signature() { return signature_; }
  Span<PyObject*> objects() const { return signature_.operands; }
  Node& node(std::size_t operand) const { return *nodes_[operand]; }
  /// Null for a real array.
  Lazy* lazy(std::size_t operand) const { return lazies_[operand]; }

  /// Whether a floating-point fault has to show at once, and so needs the library.
  bool faults_are_strict() const;

  /// Converts the call's numbers as the operation wants them. Returns false if one does not fit.
  bool convert_numbers(const Operation& operation);

  /// The function can overwrite a real array without restride's knowledge, so the operation must
  /// not read one later. This copies the small ones. It returns false if there is a large one, and
  /// the operation then has to run at once.
  bool secure(const Operation& operation);

  /// A node for one result of the operation.
  Ref<Node> pending_node(const std::shared_ptr<Operation>& operation, std::uint32_t result) const;

 private:
  bool read(nb::handle argument, bool takes_arrays, int depth);
  bool add_number(nb::handle argument, std::size_t position);
  bool add_array(nb::handle object, Lazy* lazy);
  bool modes_allow_recording();

  CallSignature signature_;
  Recording* recording_ = nullptr;
  std::optional<Recording::Turn> turn_;
  /// Another thread may change a list while the call runs, so these hold references.
  References objects_;
  detail::SmallVector<Node*, 8> nodes_;
  detail::SmallVector<Lazy*, 8> lazies_;
  detail::SmallVector<Number, 2> numbers_;
  detail::SmallVector<NumberCell, 1> number_cells_;
  /// Known only for arithmetic on NumPy arrays.
  std::optional<FaultPolicy> fault_policy_;
  bool is_inference_ = false;
  bool can_be_recorded_ = false;
};

}  // namespace restride::python
