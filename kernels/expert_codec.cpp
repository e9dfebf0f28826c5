#include "kernels/expert_codec.hpp"

#include "kernels/expert_codecs.hpp"

namespace waste::kernels {

std::unique_ptr<ExpertCodec> make_expert_codec(const ExpertFormat& format, Isa /*isa*/) {
  return portable::make_codec(format);
}

}  // namespace waste::kernels
