from fatinspect import main

main()
