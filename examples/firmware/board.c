#include "board.h"

#include <stdint.h>

/* From Arm's specification of semihosting. */
enum { SysOpen = 0x01, SysWrite = 0x05, SysRead = 0x06, SysExit = 0x18 };
enum { ReadBinary = 1, Write = 4 };
enum { RunTimeError = 0x20023, ApplicationExit = 0x20026 };

static uintptr_t callHost(uintptr_t operation, uintptr_t argument) {
  register uintptr_t first __asm__("r0") = operation;
  register uintptr_t second __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(first) : "r"(second) : "memory");
  return first;
}

static uintptr_t callWith(uintptr_t operation, uintptr_t a, uintptr_t b, uintptr_t c) {
  const uintptr_t block[] = {a, b, c};
  return callHost(operation, (uintptr_t)block);
}

bool boardRead(void *data, size_t bytes) {
  static const char name[] = "input.raw";
  static uintptr_t file;
  if (!file)
    file = callWith(SysOpen, (uintptr_t)name, ReadBinary, sizeof name - 1);
  return callWith(SysRead, file, (uintptr_t)data, bytes) == 0;
}

void boardWrite(const void *data, size_t bytes) {
  static const char name[] = ":tt";
  static uintptr_t console;
  if (!console)
    console = callWith(SysOpen, (uintptr_t)name, Write, sizeof name - 1);
  callWith(SysWrite, console, (uintptr_t)data, bytes);
}

void boardExit(bool succeeded) {
  for (;;)
    callHost(SysExit, succeeded ? ApplicationExit : RunTimeError);
}
