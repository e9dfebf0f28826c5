#include <new>

#include "cli/dispatch.hpp"
#include "cli/flags/flags.hpp"
#include "cli/terminal/interrupt.hpp"
#include "io/signals.hpp"
#include "io/system.hpp"
#include "waste/error.hpp"

namespace waste::cli {
namespace {

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

int run_to_exit_code(int argc, char** argv) {
  Console console;
  try {
    dispatch({argv + 1, argv + argc}, console);
    return 0;
  } catch (const OutputClosed&) {
    return 0;
  } catch (const UsageError& error) {
    console.error(error.what());
    return exit_usage;
  } catch (const Error& error) {
    console.error(error.what());
    if (error.code() == ErrorCode::cancelled && Interrupt::caught() != 0) io::end_by_signal(Interrupt::caught());
  } catch (const std::bad_alloc&) {
    console.error("out of memory; close other programs or lower --budget");
  } catch (const std::exception& error) {
    console.error(error.what());
  }
  return exit_failure;
}

}  // namespace
}  // namespace waste::cli

int main(int argc, char** argv) {
  waste::io::ignore_write_signals();
  waste::io::lift_process_limits();
  return waste::cli::run_to_exit_code(argc, argv);
}
