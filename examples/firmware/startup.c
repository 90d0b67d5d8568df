/* The vector table of a Cortex-M4, and what must happen between a reset and main. */
#include "board.h"

#include <stdint.h>

/* From sections.ld. */
extern uint32_t stackEnd[], dataStart[], dataEnd[], dataInFlash[], bssStart[], bssEnd[];

int main(void);

void onReset(void) {
  /* The floating-point unit starts switched off. Even an int8 model scales its sums in floats. */
  volatile uint32_t *const coprocessorAccess = (volatile uint32_t *)0xE000ED88;
  *coprocessorAccess |= 0xFU << 20;
  __asm__ volatile("dsb\n isb" ::: "memory");

  const uint32_t *from = dataInFlash;
  for (uint32_t *word = dataStart; word != dataEnd; ++word)
    *word = *from++;
  for (uint32_t *word = bssStart; word != bssEnd; ++word)
    *word = 0;
  boardExit(main() == 0);
}

static void onFault(void) { boardExit(false); }

__attribute__((section(".vectors"), used)) static const struct {
  uint32_t *stack;
  void (*reset)(void);
  void (*nonMaskableInterrupt)(void);
  void (*hardFault)(void);
} vectors = {stackEnd, onReset, onFault, onFault};
