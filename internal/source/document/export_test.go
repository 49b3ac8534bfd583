package document

const MaxOutline = maxOutline
