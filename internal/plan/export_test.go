package plan

const ChunkRows = chunkRows
