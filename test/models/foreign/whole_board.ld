/* run_on_board.c keeps tensors in the board's other 16 MB. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}
stackBytes = 256K;

INCLUDE sections.ld
