#include "llvm/link/data_object.h"

#include "runtime/core/program.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>

namespace modelc::llvmgen {

using namespace llvm::ELF;

namespace {

constexpr uint64_t alignment = runtime::bufferAlignment;

/// Writes each symbol at the next aligned position from `start` on, and pads to the last one's end.
void writeSymbols(FileWriter &writer, uint64_t start, const std::vector<DataSymbol> &symbols) {
  for (const DataSymbol &symbol : symbols) {
    for (const auto &[offset, bytes] : symbol.pieces) {
      writer.padTo(start + offset);
      writer.write(bytes);
    }
    start += llvm::alignTo(symbol.size, alignment);
  }
  writer.padTo(start);
}

template <class Entry>
std::span<Entry> entriesAt(std::string &image, uint64_t offset, size_t count) {
  return {reinterpret_cast<Entry *>(image.data() + offset), count};
}

} // namespace

void writeDataObject(const Path &file, Architecture architecture,
                     const std::vector<DataSymbol> &symbols,
                     const std::vector<DataSymbol> &weights) {
  enum Section : uint16_t { Null, Data, Weights, Symbols, Names, Count };
  const bool isX86 = architecture == Architecture::X86_64;

  std::string names(1, '\0');
  const auto addName = [&](std::string_view name) {
    const auto offset = static_cast<uint32_t>(names.size());
    names.append(name).push_back('\0');
    return offset;
  };
  std::vector<Elf64_Sym> table(1);
  const auto addSymbols = [&](const std::vector<DataSymbol> &list, Section section) {
    uint64_t bytes = 0;
    for (const DataSymbol &symbol : list) {
      table.push_back({.st_name = addName(symbol.name),
                       .st_other = STV_HIDDEN,
                       .st_shndx = section,
                       .st_value = bytes,
                       .st_size = static_cast<uint64_t>(symbol.size)});
      table.back().setBindingAndType(STB_GLOBAL, STT_OBJECT);
      bytes += llvm::alignTo(symbol.size, alignment);
    }
    return bytes;
  };
  const uint64_t dataBytes = addSymbols(symbols, Data), weightsBytes = addSymbols(weights, Weights);

  // The file is the header, the data, the symbols, the section headers and the names.
  const uint64_t dataStart = alignment;
  const uint64_t tableStart = dataStart + dataBytes;
  const uint64_t sectionsStart = tableStart + (table.size() * sizeof(Elf64_Sym));
  std::array<Elf64_Shdr, Count> sections{};
  // A large section goes to the edge of the image, out of the way of 32-bit displacements.
  sections[Data] = {.sh_name = addName(".lrodata"),
                    .sh_type = SHT_PROGBITS,
                    .sh_flags = isX86 ? SHF_ALLOC | SHF_X86_64_LARGE : SHF_ALLOC,
                    .sh_offset = dataStart,
                    .sh_size = dataBytes,
                    .sh_addralign = alignment};
  sections[Weights] = {.sh_name = addName(weightsSection),
                       .sh_type = SHT_NOBITS,
                       .sh_flags = sections[Data].sh_flags,
                       .sh_size = weightsBytes,
                       .sh_addralign = alignment};
  sections[Symbols] = {.sh_name = addName(".symtab"),
                       .sh_type = SHT_SYMTAB,
                       .sh_offset = tableStart,
                       .sh_size = sectionsStart - tableStart,
                       .sh_link = Names,
                       .sh_info = 1,
                       .sh_addralign = alignof(Elf64_Sym),
                       .sh_entsize = sizeof(Elf64_Sym)};
  sections[Names] = {.sh_name = addName(".strtab"),
                     .sh_type = SHT_STRTAB,
                     .sh_offset = sectionsStart + sizeof sections,
                     .sh_size = names.size(),
                     .sh_addralign = 1};
  const Elf64_Ehdr header{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                          .e_type = ET_REL,
                          .e_machine = static_cast<Elf64_Half>(isX86 ? EM_X86_64 : EM_AARCH64),
                          .e_version = EV_CURRENT,
                          .e_shoff = sectionsStart,
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = Count,
                          .e_shstrndx = Names};

  FileWriter writer(file);
  writer.write(std::as_bytes(std::span(&header, 1)));
  writeSymbols(writer, dataStart, symbols);
  writer.write(std::as_bytes(std::span(table)));
  writer.write(std::as_bytes(std::span(sections)));
  writer.write(std::as_bytes(std::span(names)));
  writer.close();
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
