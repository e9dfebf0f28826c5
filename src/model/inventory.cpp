#include "model/inventory.hpp"

#include "model/network.hpp"

namespace waste::model {

View View::of_expert(std::size_t expert) const {
  View view = *this;
  view.first_row += expert * rows_per_expert;
  view.first_column += expert * columns_per_expert;
  if (const std::size_t at = name.find("{}"); at != std::string::npos) view.name.replace(at, 2, std::to_string(expert));
  return view;
}

std::vector<std::size_t> Inventory::bank_layers() const {
  std::vector<std::size_t> layers;
  layers.reserve(banks.size());
  for (const BankNeed& bank : banks) layers.push_back(bank.layer);
  return layers;
}

Inventory take_inventory(const ModelSpec& spec) { return Network(spec).inventory(); }

bool is_derived_tensor(std::string_view name) {
  const auto is_table = [&](const std::string& table) { return name.ends_with("rotary_emb." + table); };
  return is_table("inv_freq") || is_table("original_inv_freq") || is_table("cos_cached") || is_table("sin_cached");
}

bool is_vision_tensor(std::string_view name) {
  return name.starts_with("vision_tower.") || name.starts_with("mm_projector.");
}

}  // namespace waste::model
