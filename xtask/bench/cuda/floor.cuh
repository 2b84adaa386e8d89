// The floor: one lane stores a word and polls for the host's, with no fence and no protocol.
#pragma once

#include "common.cuh"

namespace bare_flag {

struct Words {
  alignas(128) u64 question;
  alignas(128) u64 answer;
};

// Each question differs from the last, and so does each answer, so the words are their own flags.
struct Client {
  Words *words;
  __device__ u64 call(u64 value) const {
    store_relaxed_system(&words->question, value);
    u64 answer;
    do
      answer = load_relaxed_system(&words->answer);
    while (answer == value);
    return answer;
  }
};

inline Outcome run(const Job &job) {
  Shared<Words> shared(1);
  Words *words = shared.at;
  u64 last = words->question = ~u64(0);
  return small_calls(job, Client{words}, [words, last]() mutable {
    u64 question = __atomic_load_n(&words->question, __ATOMIC_RELAXED);
    if (question != last)
      __atomic_store_n(&words->answer, step(last = question), __ATOMIC_RELAXED);
  });
}

} // namespace bare_flag
