#pragma once

#include "convert/job.hpp"

namespace waste::convert {

/// What calibration and feedback add to the rest of a job. Nearly all of it is matrix products, so it counts those and
/// times one. For use inside with_workers().
double estimate_calibration_seconds(const Job& job);

}  // namespace waste::convert
