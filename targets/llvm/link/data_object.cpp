#include "llvm/link/data_object.h"

#include "runtime/core/program.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/Object/ELFTypes.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>

namespace modelc::llvmgen {

using namespace llvm::ELF;

namespace {

constexpr uint64_t alignment = runtime::bufferAlignment;

/// Writes each symbol at the next aligned position from `start` on, and pads to the last one's end.
void writeSymbols(FileWriter &writer, uint64_t start, const std::vector<DataSymbol> &symbols) {
  for (const DataSymbol &symbol : symbols) {
    writer.padTo(start);
    writeSymbol(writer, symbol);
    start += llvm::alignTo(symbol.size, alignment);
  }
  writer.padTo(start);
}

template <class Entry>
std::span<Entry> entriesAt(std::string &image, uint64_t offset, size_t count) {
  return {reinterpret_cast<Entry *>(image.data() + offset), count};
}

template <class Elf>
void writeObject(const Path &file, uint16_t machine, const std::vector<DataSymbol> &symbols,
                 const std::vector<DataSymbol> &weights) {
  using Symbol = Elf::Sym;
  using SectionHeader = Elf::Shdr;
  enum Section : uint8_t { Null, Data, Symbols, Names, StackNote, Weights, Count };

  std::string names(1, '\0');
  const auto addName = [&](std::string_view name) {
    const auto offset = static_cast<uint32_t>(names.size());
    names.append(name).push_back('\0');
    return offset;
  };
  std::vector<Symbol> table(1);
  const auto addSymbols = [&](const std::vector<DataSymbol> &list, Section section) {
    uint64_t bytes = 0;
    for (const DataSymbol &symbol : list) {
      Symbol &entry = table.emplace_back();
      entry.st_name = addName(symbol.name);
      entry.st_other = STV_HIDDEN;
      entry.st_shndx = section;
      entry.st_value = bytes;
      entry.st_size = symbol.size;
      entry.setBindingAndType(STB_GLOBAL, STT_OBJECT);
      bytes += llvm::alignTo(symbol.size, alignment);
    }
    return bytes;
  };
  const uint64_t dataBytes = addSymbols(symbols, Data), weightsBytes = addSymbols(weights, Weights);

  // The file is the header, the data, the symbols, the section headers and the names.
  const uint64_t dataStart = alignment;
  const uint64_t tableStart = dataStart + dataBytes;
  const uint64_t sectionsStart = tableStart + (table.size() * sizeof(Symbol));
  std::vector<SectionHeader> sections(weights.empty() ? Weights : Count);
  const auto describe = [&](Section section, std::string_view name, uint32_t type, uint64_t start,
                            uint64_t bytes, uint64_t aligned) -> SectionHeader & {
    SectionHeader &entry = sections[section];
    entry.sh_name = addName(name);
    entry.sh_type = type;
    entry.sh_offset = start;
    entry.sh_size = bytes;
    entry.sh_addralign = aligned;
    return entry;
  };
  // A large section goes to the edge of the image, out of the way of 32-bit displacements. A
  // firmware's linker script knows no such thing.
  const bool isArm = machine == EM_ARM;
  const uint64_t flags = machine == EM_X86_64 ? SHF_ALLOC | SHF_X86_64_LARGE : SHF_ALLOC;
  describe(Data, isArm ? ".rodata.weights" : ".lrodata", SHT_PROGBITS, dataStart, dataBytes,
           isArm ? runtime::microcontrollerAlignment : alignment)
      .sh_flags = flags;
  if (!weights.empty())
    describe(Weights, weightsSection, SHT_NOBITS, 0, weightsBytes, alignment).sh_flags = flags;
  SectionHeader &symbolTable = describe(Symbols, ".symtab", SHT_SYMTAB, tableStart,
                                        sectionsStart - tableStart, alignof(Symbol));
  symbolTable.sh_link = Names;
  symbolTable.sh_info = 1;
  symbolTable.sh_entsize = sizeof(Symbol);
  if (!isArm)
    describe(StackNote, stackNoteSection, SHT_PROGBITS, 0, 0, 1);
  describe(Names, ".strtab", SHT_STRTAB, sectionsStart + std::span(sections).size_bytes(), 0, 1);
  sections[Names].sh_size = names.size();

  typename Elf::Ehdr header{
      {0x7f, 'E', 'L', 'F', Elf::Is64Bits ? ELFCLASS64 : ELFCLASS32, ELFDATA2LSB, EV_CURRENT}};
  header.e_type = ET_REL;
  header.e_machine = machine;
  header.e_version = EV_CURRENT;
  header.e_flags = isArm ? EF_ARM_EABI_VER5 : 0U;
  header.e_shoff = sectionsStart;
  header.e_ehsize = sizeof header;
  header.e_shentsize = sizeof(SectionHeader);
  header.e_shnum = sections.size();
  header.e_shstrndx = Names;

  FileWriter writer(file);
  writer.write(std::as_bytes(std::span(&header, 1)));
  writeSymbols(writer, dataStart, symbols);
  writer.write(std::as_bytes(std::span(table)));
  writer.write(std::as_bytes(std::span(sections)));
  writer.write(std::as_bytes(std::span(names)));
  writer.close();
}

} // namespace

void writeSymbol(FileWriter &writer, const DataSymbol &symbol) {
  const size_t start = writer.position();
  for (const auto &[offset, bytes] : symbol.pieces) {
    writer.padTo(start + offset);
    writer.write(bytes);
  }
  writer.padTo(start + symbol.size);
}

void writeDataObject(const Path &file, Architecture architecture,
                     const std::vector<DataSymbol> &symbols,
                     const std::vector<DataSymbol> &weights) {
  if (architecture == Architecture::Thumb)
    writeObject<llvm::object::ELF32LE>(file, EM_ARM, symbols, weights);
  else
    writeObject<llvm::object::ELF64LE>(
        file, architecture == Architecture::X86_64 ? EM_X86_64 : EM_AARCH64, symbols, weights);
}

void addWeights(const Path &linked, const std::vector<DataSymbol> &weights, const Path &library) {
  std::string image = readFile(linked);
  Elf64_Ehdr &header = entriesAt<Elf64_Ehdr>(image, 0, 1).front();
  const auto segments = entriesAt<Elf64_Phdr>(image, header.e_phoff, header.e_phnum);
  const auto sections = entriesAt<Elf64_Shdr>(image, header.e_shoff, header.e_shnum);
  const auto section = std::ranges::find(sections, weightsSection, [&](const Elf64_Shdr &entry) {
    return std::string_view(&image[sections[header.e_shstrndx].sh_offset + entry.sh_name]);
  });
  FileWriter writer(library);
  if (section == sections.end() || section->sh_size == 0) {
    writer.write(std::as_bytes(std::span(image)));
    return writer.close();
  }

  const auto segment = std::ranges::find(segments, section->sh_addr, &Elf64_Phdr::p_vaddr);
  invariant(segment != segments.end() && segment->p_memsz == section->sh_size,
            "the weights do not have a segment to themselves");
  // The section headers stay last, which is how a truncated copy is recognized.
  const auto body = std::span(image).first(header.e_shoff);
  section->sh_type = SHT_PROGBITS;
  section->sh_offset = segment->p_offset =
      llvm::alignTo(body.size(), segment->p_align, segment->p_vaddr);
  segment->p_filesz = section->sh_size;
  header.e_shoff = section->sh_offset + section->sh_size;
  writer.write(std::as_bytes(body));
  writeSymbols(writer, section->sh_offset, weights);
  writer.write(std::as_bytes(sections));
  writer.close();
}

} // namespace modelc::llvmgen
