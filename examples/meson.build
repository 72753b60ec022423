foreach name : ['count', 'filter']
  executable(name, name + '.c', dependencies: public_dependency)
endforeach
