/* A small part of Arm's MPS2 board with a Cortex-M4 (AN386). The link fails if the image needs more. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 64K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 24K
}
stackBytes = 2560;

INCLUDE sections.ld
