// Streams of fields of any width up to 63 bits, which fill each byte from its lowest bit up. That
// is how ONNX packs narrow types. Neither class touches a byte that holds none of its fields.
#ifndef LANEWISE_CORE_BIT_STREAM_H_
#define LANEWISE_CORE_BIT_STREAM_H_

#include <cstddef>
#include <cstdint>

namespace lanewise {

class BitReader {
 public:
  explicit BitReader(const uint8_t* stream) : next_(stream) {}

  uint64_t Read(size_t bits) {
    uint64_t field = pending_;
    uint8_t last = pending_;
    size_t last_bits = pending_bits_;
    for (; pending_bits_ < bits; pending_bits_ += 8) {
      last = *next_++;
      last_bits = 8;
      field |= uint64_t{last} << pending_bits_;
    }
    pending_bits_ -= bits;
    pending_ = static_cast<uint8_t>(last >> (last_bits - pending_bits_));
    return field & ((uint64_t{1} << bits) - 1);
  }

 private:
  const uint8_t* next_;
  // The bits of the last byte that are still to be read.
  uint8_t pending_ = 0;
  size_t pending_bits_ = 0;
};

class BitWriter {
 public:
  explicit BitWriter(uint8_t* stream) : next_(stream) {}

  // Writes the low `bits` bits of `field`.
  void Write(uint64_t field, size_t bits) {
    field &= (uint64_t{1} << bits) - 1;
    while (pending_bits_ + bits >= 8) {
      *next_++ = static_cast<uint8_t>(pending_ | field << pending_bits_);
      field >>= 8 - pending_bits_;
      bits -= 8 - pending_bits_;
      pending_ = 0;
      pending_bits_ = 0;
    }
    pending_ |= field << pending_bits_;
    pending_bits_ += bits;
  }

  // Fills up the last byte with zeros, and returns the end of the stream.
  uint8_t* Finish() {
    if (pending_bits_ != 0) Write(0, 8 - pending_bits_);
    return next_;
  }

 private:
  uint8_t* next_;
  uint64_t pending_ = 0;
  size_t pending_bits_ = 0;
};

}  // namespace lanewise

#endif  // LANEWISE_CORE_BIT_STREAM_H_
