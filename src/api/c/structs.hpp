#pragma once
// The C structs to and from their C++ counterparts.

#include "waste/engine.hpp"
#include "waste/waste.h"

namespace waste::c_api {

waste_engine_options default_engine_options();
waste_generate_options default_generate_options();

/// Null gives the defaults.
EngineOptions from_c(const waste_engine_options* given);
GenerateOptions from_c(const waste_generate_options* given);
Image from_c(const waste_image& given, std::string name);
/// `index` is its place in the conversation, by which its images are named.
Message from_c(const waste_message& given, std::size_t index);

/// Points into `call`.
waste_tool_call to_c(const ToolCall& call);
waste_model_info to_c(const ModelInfo& info);
waste_chat_format to_c(const ChatFormat& format);
waste_memory_plan to_c(const MemoryPlan& memory);
waste_stats to_c(const Stats& stats);

}  // namespace waste::c_api
