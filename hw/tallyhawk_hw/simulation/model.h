// The CXXRTL model, for a shim that clocks it.
#include <cxxrtl/cxxrtl.h>

struct Unwatched : cxxrtl::observer {};

// These hide CXXRTL's own types from the generated code. Together they halve the time of a cycle.
namespace cxxrtl_design {

template <size_t Bits> struct wire : cxxrtl::wire<Bits> {
    using cxxrtl::wire<Bits>::wire;
    using cxxrtl::wire<Bits>::commit;
    // Copying costs less than asking whether anything changed.
    CXXRTL_ALWAYS_INLINE bool commit(Unwatched &) { return this->curr = this->next, true; }
};

template <size_t Width> struct memory : cxxrtl::memory<Width> {
    using cxxrtl::memory<Width>::memory;
    // An idle port writes in every cycle too, with an empty mask.
    CXXRTL_ALWAYS_INLINE
    void update(size_t index, const cxxrtl::value<Width> &word, const cxxrtl::value<Width> &mask, int priority = 0) {
        if (mask) cxxrtl::memory<Width>::update(index, word, mask, priority);
    }
};

}

#include "monitor.cc"

struct Model : cxxrtl_design::p_monitor {
    const bool settles_at_once = eval();  // it does unless some output lags behind its logic
    Unwatched unwatched;

    // From here to the commit, the outputs are those that the coming rising edge sees.
    void settle() {
        p_clk.set(true);
        if (!settles_at_once) prev_p_clk.set(true), step();
        prev_p_clk.set(false);
        eval();
    }
};
