#pragma once
// A model on the Hugging Face hub as a Source.

#include <memory>
#include <stop_token>
#include <string>

#include "checkpoint/hub_options.hpp"
#include "checkpoint/source.hpp"

namespace waste::checkpoint {

/// `name` is hf:OWNER/NAME[@REVISION], and `earlier` is as for open_source(). Every file comes from the commit that
/// the first reply names. A read that is cut off continues from its last byte, and every reply must carry the range
/// asked for, from a file of the size and entity tag first seen.
std::unique_ptr<Source> open_hub(const std::string& name, HubOptions options, std::stop_token stop = {},
                                 const Origin& earlier = {});

}  // namespace waste::checkpoint
