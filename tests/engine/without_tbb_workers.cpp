// ThreadSanitizer cannot see the locks inside the system's oneTBB, so under it oneTBB gets no workers. The cases on a
// Rig still run their regions on several plain threads.

#ifdef WASTE_TEST_WITHOUT_TBB
#include <oneapi/tbb/global_control.h>

namespace {
const tbb::global_control no_tbb_workers(tbb::global_control::max_allowed_parallelism, 1);
}
#endif
