subdir('format')
subdir('analysis')
subdir('export')
subdir('cli')
