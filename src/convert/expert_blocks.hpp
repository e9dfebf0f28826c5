#pragma once
// Where a checkpoint has its experts, and the format that keeps them as they are.

#include <string>
#include <vector>

#include "checkpoint/block.hpp"
#include "kernels/experts/expert_format.hpp"
#include "model/inventory.hpp"

namespace waste::convert {

/// Gate, up and down of each expert in turn. Throws if one is missing or misshapen.
std::vector<checkpoint::Block> find_expert_blocks(const checkpoint::Checkpoint& checkpoint, const std::string& prefix,
                                                  const model::BankNeed& bank);

/// The format of the first expert, with the largest groups that suit them all.
kernels::ExpertFormat published_format(const checkpoint::Checkpoint& checkpoint, const std::string& prefix,
                                       const model::Inventory& inventory);

/// Throws unless `format`, which has no codebooks, holds the block's weights unchanged.
void require_kept(const kernels::ExpertFormat& format, const checkpoint::Checkpoint& checkpoint,
                  const checkpoint::Block& block);

}  // namespace waste::convert
