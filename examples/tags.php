<?php
// Make a row of each tag of a product.
//
//     streamer run products.csv --table product_tags --exec 'php examples/tags.php'

while (($line = fgets(STDIN)) !== false) {
    $product = json_decode($line, true, flags: JSON_THROW_ON_ERROR | JSON_BIGINT_AS_STRING);
    $rows = [];
    foreach (preg_split('/\s*\|\s*/', $product['tags'], flags: PREG_SPLIT_NO_EMPTY) as $tag) {
        $rows[] = ['_line' => $product['_line'], 'sku' => $product['sku'], 'tag' => $tag];
    }
    echo json_encode($rows, JSON_THROW_ON_ERROR), "\n";
}
