subdir('base')
subdir('format')
subdir('stream')
