subdir('base')
subdir('format')
subdir('stream')
subdir('symbol')
