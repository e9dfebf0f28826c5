#pragma once
// Each of these throws std::invalid_argument, naming what is wrong.

#include "pipeline/pipeline.hpp"

namespace waste::pipeline {

void validate(const PipelineOptions& options);
void validate(const Shape& shape);
void validate(const Copies& copies);
void validate(const Experts& experts);
void validate(const Layer& layer, const Shape& shape, Capacity capacity);

}  // namespace waste::pipeline
