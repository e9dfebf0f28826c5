#include "tests/pipeline/rig.hpp"

#include <cmath>
#include <numeric>

namespace waste::pipeline {
namespace {

Floats uniform_floats(std::size_t count, float low, float high, std::minstd_rand& random) {
  Floats values(count);
  for (float& value : values) value = low + (high - low) * static_cast<float>(random() % 4096) / 4096;
  return values;
}

Shape lay_out(const ModelSpec& spec) {
  Shape shape{.format = spec.format, .width = spec.width, .intermediate = spec.intermediate, .top_k = spec.top_k};
  shape.bank_experts.assign(spec.banks, spec.experts);
  for (const Matrix matrix : {gate_matrix, up_matrix, down_matrix}) {
    shape.code_offsets[matrix] = shape.record_bytes;
    shape.record_bytes += spec.format.code_bytes(shape.rows(matrix), shape.cols(matrix));
    shape.scale_offsets[matrix] = shape.record_bytes;
    shape.record_bytes += spec.format.scale_bytes(shape.rows(matrix), shape.cols(matrix));
  }
  shape.record_bytes = round_up(shape.record_bytes, io::block_bytes);
  return shape;
}

/// Random codes, with scales of about 1/16.
std::vector<std::byte> noise_bank(const Shape& shape, std::mt19937_64 random) {
  std::vector<std::byte> bank(shape.largest_bank() * shape.record_bytes);
  std::byte* const bytes = bank.data();
  for (std::size_t at = 0, end = bank.size(); at < end; at += sizeof(std::uint64_t)) {
    const std::uint64_t value = random();
    std::memcpy(bytes + at, &value, sizeof value);
  }
  const bool mxfp4 = shape.format.encoding == kernels::ExpertEncoding::mxfp4;
  for (std::size_t record = 0; record < bank.size(); record += shape.record_bytes) {
    for (const Matrix matrix : {gate_matrix, up_matrix, down_matrix}) {
      std::byte* scales = bytes + record + shape.scale_offsets[matrix];
      const std::size_t count = shape.format.scale_bytes(shape.rows(matrix), shape.cols(matrix));
      for (std::size_t at = mxfp4 ? 0 : 1; at < count; at += mxfp4 ? 1 : 2) scales[at] = std::byte(mxfp4 ? 122 : 0x2c);
    }
  }
  return bank;
}

Floats times(const Shape& shape, const Bank& bank, const std::byte* record, Matrix matrix, const float* x) {
  const std::size_t rows = shape.rows(matrix);
  const std::size_t cols = shape.cols(matrix);
  Floats weights(rows * cols);
  kernels::dequantise(shape.format, bank.codebooks[matrix],
                      {rows, cols, record + shape.code_offsets[matrix], record + shape.scale_offsets[matrix]}, weights);
  Floats y(rows);
  for (std::size_t row = 0; row < rows; ++row) y[row] = std::inner_product(x, x + cols, &weights[row * cols], 0.0F);
  return y;
}

}  // namespace

NoiseModel::NoiseModel(const ModelSpec& spec) : experts{.shape = lay_out(spec)} {
  std::minstd_rand random(7);
  const std::size_t values = spec.format.codebook_values();
  codebooks = uniform_floats(values + spec.banks + 2, -1, 1, random);
  for (std::size_t bank = 0; bank < spec.banks; ++bank) {
    files.push_back(std::make_shared<test::MemorySource>("bank-" + std::to_string(bank),
                                                         noise_bank(experts.shape, std::mt19937_64(bank))));
    // Shifted views, so that matrices and banks differ in their codebooks.
    const auto books = [&](Matrix matrix) { return std::span(codebooks).subspan(bank + matrix, values); };
    experts.banks.push_back({{files.back()}, {books(gate_matrix), books(up_matrix), books(down_matrix)}});
  }
  experts.check = [sound = files](ExpertId id, std::span<const std::byte> record, const io::Source& source) {
    if (std::memcmp(record.data(), &sound[id.bank]->bytes[id.expert * record.size()], record.size()) != 0) {
      throw std::runtime_error(source.name() + " has a damaged record");
    }
  };
}

StepInput NoiseModel::random_step(std::size_t tokens, Arithmetic arithmetic, unsigned seed) const {
  const Shape& shape = experts.shape;
  std::minstd_rand random(seed + 1);
  StepInput step{arithmetic, tokens, std::vector<std::vector<std::uint32_t>>(files.size()),
                 uniform_floats(tokens * shape.top_k, 0, 1, random),
                 uniform_floats(tokens * shape.width, -1, 1, random)};
  std::vector<std::uint32_t> order(shape.largest_bank());
  std::iota(order.begin(), order.end(), 0);
  for (auto& ids : step.ids) {
    for (std::size_t token = 0; token < tokens; ++token) {
      for (std::size_t rank = 0; rank < shape.top_k; ++rank) {
        std::swap(order[rank], order[rank + random() % (order.size() - rank)]);
        ids.push_back(order[rank]);
      }
    }
  }
  return step;
}

StepInput NoiseModel::step_choosing(const std::vector<std::uint32_t>& ids) const {
  StepInput step = random_step(1, Arithmetic::matvec, 0);
  step.ids.assign(files.size(), ids);
  return step;
}

Floats NoiseModel::reference(const StepInput& step) const {
  const Shape& shape = experts.shape;
  Floats output(files.size() * step.input.size());
  for (std::size_t bank = 0; bank < files.size(); ++bank) {
    const Bank& books = experts.banks[bank];
    for (std::size_t route = 0; route < step.weights.size(); ++route) {
      const std::byte* record = &files[bank]->bytes[step.ids[bank][route] * shape.record_bytes];
      const std::size_t first = route / shape.top_k * shape.width;
      Floats hidden = times(shape, books, record, gate_matrix, &step.input[first]);
      const Floats up = times(shape, books, record, up_matrix, &step.input[first]);
      for (std::size_t i = 0; i < up.size(); ++i) hidden[i] *= up[i] / (1 + std::exp(-hidden[i]));
      const Floats y = times(shape, books, record, down_matrix, hidden.data());
      for (std::size_t i = 0; i < y.size(); ++i)
        output[bank * step.input.size() + first + i] += step.weights[route] * y[i];
    }
  }
  return output;
}

std::vector<ExpertId> NoiseModel::all_experts() const {
  std::vector<ExpertId> ids;
  for (std::uint32_t bank = 0; bank < files.size(); ++bank) {
    for (std::uint32_t expert = 0; expert < experts.shape.largest_bank(); ++expert) ids.push_back({bank, expert});
  }
  return ids;
}

Experts NoiseModel::with_mirror(std::size_t experts_kept) const {
  Experts mirrored = experts;
  for (std::size_t bank = 0; bank < files.size(); ++bank) {
    const std::byte* bytes = files[bank]->bytes.data();
    mirrored.banks[bank].copies.push_back(std::make_shared<test::MemorySource>(
        "mirror-" + std::to_string(bank), std::vector(bytes, bytes + experts_kept * experts.shape.record_bytes)));
  }
  return mirrored;
}

FakeDisk::Filter NoiseModel::reads_of(ExpertId id) const {
  return [name = files[id.bank]->name(), offset = id.expert * experts.shape.record_bytes](const FakeDisk::Entry& read) {
    return read.name == name && read.offset == offset;
  };
}

Rig::Rig(const Experts& experts, const RigSpec& spec)
    : shape(experts.shape),
      threads(spec.threads),
      executor(spec.executor ? *spec.executor : threads),
      pipeline(experts, spec.options, {.matmul_tokens = 100, .matvec_tokens = 4}, spec.slots,
               {kernels::supported_isas().back(), executor, spec.reader ? *spec.reader : disk, spec.tracer}) {}

void Rig::guess(const StepInput& step, std::uint32_t error, const Guesses& guesses) {
  ++predictions;
  for (std::size_t place = 0; place < guesses.ids.size(); ++place) {
    const std::size_t rank = place % guesses.width;
    if (rank >= shape.top_k) continue;
    guesses.ids[place] = step.ids[guesses.bank][place / guesses.width * shape.top_k + rank] + error;
  }
}

void Rig::anticipate(const StepInput& step, std::size_t bank) {
  pipeline.anticipate(bank, step.tokens,
                      [&](const Guesses& guesses) { guess(step, second_guess_error.value_or(0), guesses); });
}

Floats Rig::layer(const StepInput& step, std::size_t bank) {
  const auto predict = [&](const Guesses& guesses) { guess(step, guess_error.value_or(0), guesses); };
  Floats output(step.input.size(), NAN);
  Layer call{.bank = bank,
             .ids = step.ids[bank],
             .weights = step.weights,
             .input = {step.input.data(), step.tokens, shape.width, shape.width},
             .output = {output.data(), step.tokens, shape.width, shape.width},
             .arithmetic = step.arithmetic};
  if (guess_error) call.predictor = predict;
  if (meanwhile) call.meanwhile = meanwhile;
  if (cancelled) call.cancelled = cancelled;
  pipeline.forward(call);
  return output;
}

Floats Rig::run(const StepInput& step) {
  Floats outputs;
  executor.run([&] {
    pipeline.begin_step(step.tokens, step.arithmetic);
    for (std::size_t bank = 0; bank < step.ids.size(); ++bank) {
      if (second_guess_error) anticipate(step, bank);
      const Floats output = layer(step, bank);
      outputs.insert(outputs.end(), output.begin(), output.end());
    }
  });
  return outputs;
}

Floats expected_output(const NoiseModel& model, const StepInput& step) {
  return Rig(model.experts, {.options = {.serial = true}, .threads = 1}).run(step);
}

}  // namespace waste::pipeline
