#include "model/parts/expert_layout.hpp"

namespace waste::model {

std::array<View, 3> ExpertLayout::views(const RoutedExperts& experts) const {
  const std::size_t count = experts.count;
  const std::size_t width = experts.width;
  const std::size_t inner = experts.intermediate;
  if (kind == Kind::stacked) {
    return {{{.name = names[0], .shape = {count, 2 * inner, width}, .rows_per_expert = 2 * inner},
             {.name = names[1], .shape = {count, 2 * inner, width}, .first_row = inner, .rows_per_expert = 2 * inner},
             {.name = names[2], .shape = {count, width, inner}, .rows_per_expert = width}}};
  }
  if (kind == Kind::interleaved) {
    std::array<View, 3> all = stacked(names[0], names[2]).views(experts);
    all[1].first_row = 1;
    all[0].row_step = all[1].row_step = 2;
    for (View& view : all) view.floats_transposed = true;
    return all;
  }
  if (kind == Kind::sliced) {
    return {{{.name = names[0], .shape = {count * inner, width}, .rows_per_expert = inner},
             {.name = names[1], .shape = {count * inner, width}, .rows_per_expert = inner},
             {.name = names[2], .shape = {width, count * inner}, .columns_per_expert = inner}}};
  }
  return {{{names[0], {inner, width}}, {names[1], {inner, width}}, {names[2], {width, inner}}}};
}

ExpertLayout separate(const std::string& scope, const char* gate, const char* up, const char* down) {
  const auto name = [&](const char* matrix) { return scope + "." + matrix + ".weight"; };
  return {ExpertLayout::Kind::separate, {name(gate), name(up), name(down)}};
}

ExpertLayout stacked(const std::string& gate_up, const std::string& down) {
  return {ExpertLayout::Kind::stacked, {gate_up, gate_up, down}};
}

ExpertLayout interleaved(const std::string& gate_up, const std::string& down) {
  return {ExpertLayout::Kind::interleaved, {gate_up, gate_up, down}};
}

ExpertLayout sliced() {
  return {ExpertLayout::Kind::sliced, {"gate_proj.weight", "up_proj.weight", "down_proj.weight"}};
}

}  // namespace waste::model
