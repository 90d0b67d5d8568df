ENTRY(onReset)

SECTIONS {
  /* The weights are among the read-only data, so they stay in flash. */
  .text : {
    KEEP(*(.vectors))
    *(.text .text.*)
    *(.rodata .rodata.*)
  } > FLASH
  .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) } > FLASH

  /* First, so that an overflow leaves RAM instead of overwriting data. */
  .stack (NOLOAD) : {
    . += stackBytes;
    . = ALIGN(8);
    stackEnd = .;
  } > RAM

  .data : ALIGN(8) {
    dataStart = .;
    *(.data .data.*)
    . = ALIGN(4);
    dataEnd = .;
  } > RAM AT > FLASH
  dataInFlash = LOADADDR(.data);

  .bss (NOLOAD) : ALIGN(8) {
    bssStart = .;
    *(.bss .bss.* COMMON)
    . = ALIGN(4);
    bssEnd = .;
  } > RAM
}
